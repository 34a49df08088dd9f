package main

import (
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/client"
)

const (
	visitors = 8
	// visitPause leaves a small machine some time for the nodes that restart.
	visitPause = 5 * time.Millisecond
)

// Traffic is players who arrive, move and leave all the time.
type traffic struct {
	started, finished atomic.Int64
	stopped           atomic.Bool
	visitors          sync.WaitGroup
}

func startTraffic(from, to *client.Client) *traffic {
	t := &traffic{}
	for range visitors {
		t.visitors.Go(func() {
			for !t.stopped.Load() {
				visit(from, to, fmt.Sprint("visitor-", t.started.Add(1)))
				t.finished.Add(1)
				time.Sleep(visitPause)
			}
		})
	}
	return t
}

func visit(from, to *client.Client, player string) {
	stay := connect(from, player, client.Arrived)
	accepted(from, useID, player)
	limited(from, useID, player)
	outcome, err := from.Transfer(ctx, stay)
	must(err)
	equal(player+": the transfer", outcome, client.InTransit)

	stay = connect(to, player, client.Moved)
	limited(to, useID, player)
	outcome, err = to.Disconnect(ctx, stay)
	must(err)
	equal(player+": the disconnect", outcome, client.Cleared)
}

// awaitVisits returns once many more visits have ended.
func (t *traffic) awaitVisits() {
	goal := t.started.Load() + 10*visitors
	for t.finished.Load() < goal {
		time.Sleep(visitPause)
	}
}

func (t *traffic) stop() {
	t.stopped.Store(true)
	t.visitors.Wait()
	log.Printf("%d visits, each with three checks, two connects and two disconnects", t.finished.Load())
}

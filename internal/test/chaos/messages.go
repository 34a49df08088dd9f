package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	letterID   = 1003
	travellers = 9
	tick       = 5 * pace
	// lastLetters is how long the end of a run waits for those still on their way.
	lastLetters = 10 * time.Second
)

var letterRPC = client.RPC[int]{ID: letterID}

// A postShard writes to players on all shards, and has a game loop that drains.
type postShard struct {
	*goShard
	messenger *client.Messenger
	queue     *client.Queue[int]
	requests  *client.Requests[int]
	written   int
}

// post is the part of the game that sends messages.
type post struct {
	shards  []*postShard
	readers []string
	// homes has each traveller's latest stay. One goroutine moves each.
	homes   [travellers]home
	answers sync.WaitGroup
}

type home struct {
	shard *postShard
	stay  client.Stay
}

func residentOf(shard *goShard) string { return "resident-" + shard.name }

// openPost gives each Go shard a resident, and places the travellers.
func (s *shards) openPost(ctx context.Context) error {
	for _, shard := range s.clients {
		messenger, err := shard.NewMessenger(client.MessengerConfig{})
		if err != nil {
			return err
		}
		s.post.shards = append(s.post.shards, &postShard{shard, messenger, client.NewQueue(messenger, letterRPC), client.Collect(messenger, letterRPC), 0})
		messenger.Start()
		resident := residentOf(shard)
		s.post.readers = append(s.post.readers, resident)
		if _, err := shard.Connect(ctx, resident, client.ConnectOptions{}); err != nil {
			return err
		}
	}
	for i := range travellers {
		s.post.homes[i].stay.Identity = fmt.Sprint("pen-pal-", i)
		s.post.readers = append(s.post.readers, s.post.homes[i].stay.Identity)
		s.travel(ctx, &s.post.homes[i])
	}
	return ctx.Err()
}

func (s *shards) runPost() {
	for _, shard := range s.post.shards {
		s.repeat(tick, func(ctx context.Context) { s.write(ctx, shard) })
		s.watchers.Go(func() {
			for pause(s.life, tick) {
				s.drain(shard)
			}
		})
	}
	for i := range travellers {
		s.repeat(5*tick, func(ctx context.Context) { s.travel(ctx, &s.post.homes[i]) })
	}
}

// travel mostly says goodbye first, and otherwise leaves that to the cluster.
func (s *shards) travel(ctx context.Context, at *home) {
	if at.shard != nil && roll(4) > 0 {
		_, _ = at.shard.Transfer(ctx, at.stay) // the connect moves the player either way
		pause(ctx, time.Duration(roll(4))*pace)
	}
	at.shard = pick(s.post.shards)
	_ = rig.Until(ctx, func() error { // fails only with ctx
		arrival, err := at.shard.Connect(ctx, at.stay.Identity, client.ConnectOptions{})
		at.stay.Connection = arrival.Stay.Connection
		return err
	})
}

func (s *shards) write(ctx context.Context, shard *postShard) {
	shard.written++
	number, start, to := shard.written, s.now(), slices.Compact([]string{pick(s.post.readers), pick(s.post.readers)})
	receipt, err := shard.queue.Schedule(number, client.To(to...))
	if shard.messenger.Flush(); err != nil {
		return
	}
	s.post.answers.Go(func() {
		outcomes, _ := receipt.Wait(ctx) // those that are missing are unknown
		for _, identity := range to {
			sent := history.Sent{Span: s.since(start), Letter: history.Letter{From: shard.name, To: identity, Number: number}}
			if i := slices.IndexFunc(outcomes, func(o client.TargetOutcome) bool { return o.Identity == identity }); i >= 0 {
				sent.Outcome = string(outcomes[i].Outcome)
			}
			record(s.recorder, &s.history.Sent, sent)
		}
	})
}

func (s *shards) drain(shard *postShard) {
	for request := range shard.requests.Drain() {
		for _, stay := range request.To {
			record(s.recorder, &s.history.Handled, history.Handled{
				Letter: history.Letter{From: request.From.Shard, To: stay.Identity, Number: request.Value},
				At:     s.now(), Shard: shard.name, Resident: strings.HasPrefix(stay.Identity, "resident"), Hops: request.Hops,
			})
		}
	}
}

// closePost waits until the letters that the judge will ask for have been handled.
func (s *shards) closePost(ctx context.Context) {
	s.post.answers.Wait()
	for i := range travellers {
		s.travel(ctx, &s.post.homes[i]) // Redis may have lost the latest connect
	}
	ctx, cancel := context.WithTimeout(ctx, lastLetters)
	defer cancel()
	_ = rig.Until(ctx, func() error { // the judge reports what is still missing
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.history.AllDelivered() {
			return errors.New("letters are on their way")
		}
		return nil
	})
}

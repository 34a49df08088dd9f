package main

import (
	"context"
	"errors"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// carriedInterval is the longest that is not written to the store, so only a hand-over can carry it.
	carriedInterval = 2 * time.Second
	carriedTargets  = 3
	// probeEvery is how many moves a player makes for each call that must be refused.
	probeEvery = 16
)

var carriedRule = variant("Carried", 6, carriedInterval)

// A traveller is a player who goes from shard to shard with open intervals.
type traveller struct {
	number, moves int
	stay          *client.Player
	// opened is just before the first target's interval opened.
	opened time.Time
}

// join goes to the next shard on the traveller's round.
func (t *traveller) join(shards []*client.Client) *client.Player {
	return shards[(t.number+t.moves)%len(shards)].Join(identity(t.number), client.ConnectOptions{})
}

func (t *traveller) move(ctx context.Context, shards []*client.Client, travel time.Duration) error {
	if err := t.keepIntervalsOpen(); err != nil {
		return err
	}
	t.stay.Transfer()
	time.Sleep(travel)
	t.moves++
	t.stay = t.join(shards)
	if err := awaitArrivals(ctx, t.stay); err != nil {
		return err
	}
	if t.moves%probeEvery != 0 {
		return nil
	}
	return t.probe()
}

// overlapped reports whether the last connect had to wait for a hand-over.
func (t *traveller) overlapped() bool {
	arrival, err := t.stay.Arrival()
	return err == nil && arrival.Handover == client.HandoverComplete
}

func (t *traveller) call(target int) (accepted bool, _ error) {
	var call registry.Call
	load.Calls(carriedRule)(load.KeyOf(t.number, target), &call)
	count, err := decide(t.stay, &call)
	return count == 1, err
}

// keepIntervalsOpen calls again once the intervals are due to close. Moves may have
// lengthened them, and then they are still open.
func (t *traveller) keepIntervalsOpen() error {
	now := time.Now()
	if now.Sub(t.opened) < carriedInterval {
		return nil
	}
	for target := range carriedTargets {
		accepted, err := t.call(target)
		if err != nil {
			return err
		}
		if accepted && target == 0 {
			t.opened = now
		}
	}
	return nil
}

// probe checks that an open interval has followed the player.
func (t *traveller) probe() error {
	if time.Since(t.opened) >= carriedInterval {
		return nil
	}
	accepted, err := t.call(0)
	if accepted && time.Since(t.opened) < carriedInterval {
		return errors.New("an interval was lost in a move")
	}
	return err
}

// overlap times a join on one shard while another still holds the traveller.
func (t *traveller) overlap(ctx context.Context, from, to *client.Client) (time.Duration, error) {
	t.stay = from.Join(identity(t.number), client.ConnectOptions{})
	if err := awaitArrivals(ctx, t.stay); err != nil {
		return 0, err
	}
	if err := t.keepIntervalsOpen(); err != nil {
		return 0, err
	}
	started := time.Now()
	t.stay = to.Join(identity(t.number), client.ConnectOptions{})
	if err := awaitArrivals(ctx, t.stay); err != nil {
		return 0, err
	}
	took := time.Since(started)
	return took, t.probe()
}

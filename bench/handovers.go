package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/load"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// carriedInterval is the longest that is not written behind: only a hand-over can carry it.
	carriedInterval = 2 * time.Second
	carriedTargets  = 3
	// probeEvery is how many moves a player makes for each call that must be refused.
	probeEvery = 16
)

var carriedRule = variant("Carried", 6, carriedInterval)

type handoversCommand struct {
	turns
	Shards    int           `default:"10" trial:"4" help:"Each is a client with its own connection."`
	Players   int           `default:"2000" trial:"400" help:"Each moves on as soon as they have arrived."`
	RoundTrip time.Duration `default:"80ms" help:"From the old shard of an overlapping move to the node."`
	Overlaps  int           `default:"25" trial:"5" help:"Overlapping moves, one after the other."`
}

// A traveller is a player who goes from shard to shard with open intervals.
type traveller struct {
	number, moves int
	stay          *client.Player
	// opened is just before the first target's interval opened.
	opened time.Time
}

func (c *handoversCommand) Run(ctx context.Context, b *bench) error {
	site, err := b.localSite(ctx, carriedRule)
	if err != nil {
		return err
	}
	shards, err := site.shards(ctx, c.Shards)
	if err != nil {
		return err
	}
	if err := c.overlapping(ctx, site, shards[0]); err != nil {
		return err
	}
	return c.clean(ctx, shards)
}

func (c *handoversCommand) clean(ctx context.Context, shards []*client.Client) error {
	travellers := make([]*traveller, c.Players)
	for i := range travellers {
		travellers[i] = &traveller{number: i}
		travellers[i].stay = travellers[i].join(shards)
	}
	if err := awaitArrivals(ctx, each(travellers, func(t *traveller) *client.Player { return t.stay })...); err != nil {
		return err
	}
	title := fmt.Sprintf("Clean moves among %d shards, with %d intervals each, from Transfer to the arrival", c.Shards, carriedTargets)
	_, err := c.take(ctx, title, contender{fmt.Sprint(c.Players, " players"), func(ctx context.Context, length time.Duration) load.Result {
		tally := load.NewTally()
		var moving sync.WaitGroup
		for _, t := range travellers {
			moving.Go(func() {
				var err error
				for err == nil && tally.Now() < length {
					left := tally.Now()
					err = t.move(ctx, shards)
					tally.Add(1, 1, tally.Now()-left, err)
				}
			})
		}
		moving.Wait()
		return tally.Result()
	}})
	return err
}

// join goes to the next shard on the traveller's round.
func (t *traveller) join(shards []*client.Client) *client.Player {
	return shards[(t.number+t.moves)%len(shards)].Join(identity(t.number), client.ConnectOptions{})
}

func (t *traveller) move(ctx context.Context, shards []*client.Client) error {
	if err := t.keepIntervalsOpen(); err != nil {
		return err
	}
	t.stay.Transfer()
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

// probe shows that an interval has really come along.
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

// overlapping times joins of players whom a distant shard still holds.
func (c *handoversCommand) overlapping(ctx context.Context, site *site, near *client.Client) error {
	far, err := site.distantShard(ctx, client.Config{Shard: "bench-far"}, c.RoundTrip)
	if err != nil {
		return err
	}
	defer far.Close()
	var times []time.Duration
	for i := range c.Overlaps {
		t := &traveller{number: c.Players + i}
		took, err := t.overlap(ctx, far, near)
		if err != nil {
			return err
		}
		times = append(times, took)
	}
	fmt.Printf("\nOverlapping moves, from Join to the arrival, with the old shard %v away\n", c.RoundTrip)
	fmt.Printf("  median %v, slowest %v\n", median(times).Round(100*time.Microsecond), slices.Max(times).Round(100*time.Microsecond))
	printRatio("the median in round trips to the old shard", float64(median(times))/float64(c.RoundTrip))
	return nil
}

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

package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
)

type handoversCommand struct {
	turns
	Shards    int             `default:"10" trial:"4" help:"Each is a client with its own connection."`
	Players   int             `default:"1000" trial:"100" help:"Each moves on as soon as they have arrived."`
	Travel    []time.Duration `default:"33ms,0s" help:"From Transfer to Join. With none, the connect often overtakes the disconnect."`
	RoundTrip time.Duration   `default:"80ms" help:"From the old shard of an overlapping move to the node."`
	Overlaps  int             `default:"25" trial:"5" help:"Overlapping moves, one after the other."`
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
	return c.clean(ctx, site, shards)
}

func (c *handoversCommand) clean(ctx context.Context, site *site, shards []*client.Client) error {
	travellers := make([]*traveller, c.Players)
	for i := range travellers {
		travellers[i] = &traveller{number: i}
		travellers[i].stay = travellers[i].join(shards)
	}
	if err := awaitArrivals(ctx, mapSlice(travellers, func(t *traveller) *client.Player { return t.stay })...); err != nil {
		return err
	}
	for _, travel := range c.Travel {
		if err := c.measure(ctx, site, shards, travellers, travel); err != nil {
			return err
		}
	}
	return nil
}

func (c *handoversCommand) measure(ctx context.Context, site *site, shards []*client.Client, travellers []*traveller, travel time.Duration) error {
	var moves, overtaken atomic.Int64
	turn := func(ctx context.Context, length time.Duration) load.Result {
		tally := load.NewTally()
		var moving sync.WaitGroup
		for _, t := range travellers {
			moving.Go(func() {
				var err error
				for err == nil && tally.Now() < length {
					left := tally.Now()
					err = t.move(ctx, shards, travel)
					tally.Add(1, 1, tally.Now()-left, err)
					moves.Add(1)
					if t.overlapped() {
						overtaken.Add(1)
					}
				}
			})
		}
		moving.Wait()
		return tally.Result()
	}
	before, err := site.cpuSeconds(ctx)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("Clean moves among %d shards, with %d intervals and %v of travel, from Transfer to the arrival", c.Shards, carriedTargets, travel)
	if _, err := c.runInTurns(ctx, title, contender{fmt.Sprint(c.Players, " players"), turn}); err != nil {
		return err
	}
	after, err := site.cpuSeconds(ctx)
	if err != nil {
		return err
	}
	count := float64(moves.Load())
	fmt.Printf("  => the connect overtook the disconnect in %.0f%% of them\n", 100*float64(overtaken.Load())/count)
	fmt.Printf("  => CPU for a move: %.0f µs in Redis, %.0f µs in the node, %.0f µs in the clients\n",
		1e6*(after.redis-before.redis)/count, 1e6*(after.node-before.node)/count, 1e6*(after.clients-before.clients)/count)
	return nil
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

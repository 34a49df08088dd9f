package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

type jitterCommand struct {
	Rounds    int           `default:"3" trial:"1" help:"Turns for each system."`
	Length    time.Duration `default:"4s" trial:"1s" help:"Of one turn."`
	Players   int           `default:"40" trial:"10" help:"Each calls at a pace of their own."`
	Spacing   time.Duration `default:"117ms" help:"Between a player's calls. The rule is 100 ms, without tolerance."`
	RoundTrip time.Duration `default:"80ms" help:"From the shard to the node."`

	// nextPlayer gives each turn players without open intervals.
	nextPlayer int
}

func (c *jitterCommand) Run(ctx context.Context, b *bench) error {
	rule := variant("Purchase", 3, fireInterval)
	rule.Authority = registry.AuthorityCluster
	site, err := b.localSite(ctx, rule)
	if err != nil {
		return err
	}
	shard, err := site.distantShard(ctx, client.Config{Shard: "bench"}, c.RoundTrip)
	if err != nil {
		return err
	}
	address, err := b.delayed(ctx, site.nodes[0].Address(), c.RoundTrip)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("Calls that the store decides, %v apart, with a rule of %v and a round trip of %v", c.Spacing, fireInterval, c.RoundTrip)
	all, err := turns{c.Rounds, c.Length}.runInTurns(ctx, title,
		c.paced("Go client", load.Through(shard, rule)),
		c.paced("Plain HTTP", shardwardenHTTP(b.httpClient(address), "bench", rule.ID).check))
	if err != nil {
		return err
	}
	for _, one := range all {
		fmt.Printf("  => %s: %d of %d refused in all turns, %.2f%%\n", one.name, one.refused, one.judged, 100*float64(one.refused)/float64(one.judged))
	}
	return nil
}

// paced sends each call on time, whether or not the one before has its verdict.
func (c *jitterCommand) paced(name string, check load.Checker) contender {
	return contender{name, func(ctx context.Context, length time.Duration) load.Result {
		tally := load.NewTally()
		var calls sync.WaitGroup
		for range c.Players {
			keys := []load.Key{load.KeyOf(c.nextPlayer, 0)}
			c.nextPlayer++
			calls.Go(func() {
				time.Sleep(rand.N(c.Spacing)) //nolint:gosec // need not be secret
				for tally.Now() < length && ctx.Err() == nil {
					calls.Go(func() {
						sent := tally.Now()
						accepted, err := check(ctx, keys)
						tally.Add(1, accepted, tally.Now()-sent, err)
					})
					time.Sleep(c.Spacing)
				}
			})
		}
		calls.Wait()
		return tally.Result()
	}}
}

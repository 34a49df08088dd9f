package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardwarden/shardwarden/internal/load"
)

type floodCommand struct {
	turns
	Honest int `default:"10000" help:"Checks a second of all other players."`
	Flood  int `default:"10000" help:"Checks a second of the one player."`
}

func (c *floodCommand) Run(ctx context.Context, b *bench) error {
	site, err := b.site(ctx, 1)
	if err != nil {
		return err
	}
	shard, err := site.shard(ctx, 0, "bench")
	if err != nil {
		return err
	}
	check := load.Through(shard, load.RPC)
	honest := system{"quiet", check}.under(load.Plan{Callers: pacedCallers, Rate: c.Honest})
	spammer := system{"", func(ctx context.Context, _ []load.Key) (int, error) {
		return check(ctx, []load.Key{{Player: "spammer", Target: "crate"}})
	}}.under(load.Plan{Callers: pacedCallers, Rate: c.Flood})

	var flooded, reached float64
	during := contender{"during a flood", func(ctx context.Context, length time.Duration) load.Result {
		const toStore = "shardwarden_store_batch_size_sum"
		before, beforeErr := site.metric(ctx, 0, toStore)
		results := together(ctx, length, honest, spammer)
		after, afterErr := site.metric(ctx, 0, toStore)
		flooded, reached = flooded+float64(results[1].Judged), reached+after-before-float64(results[0].Judged)
		return failing(results[0], errors.Join(beforeErr, afterErr, results[1].FirstFailure))
	}}
	all, err := c.take(ctx, fmt.Sprintf("Other players at %d checks a second, while one sends %d on one key", c.Honest, c.Flood), honest, during)
	if err == nil {
		printRatio("their p99 over that without", float64(all[1].p99)/float64(all[0].p99))
		fmt.Printf("  => of the flood, %.1f%% never reached Redis\n", 100*(1-reached/flooded))
	}
	return err
}

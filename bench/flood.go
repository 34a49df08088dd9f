package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardwarden/shardwarden/internal/cli/load"
)

type floodCommand struct {
	turns
	Floods []int `default:"2000,20000" help:"Checks a second that the one player sends on one key."`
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
	honest := system{"quiet", check}.withLoad(load.Plan{Callers: pacedCallers, Rate: steadyRate})
	contenders := []contender{honest}
	flooded := make([]float64, len(c.Floods))
	reached := make([]float64, len(c.Floods))
	for i, rate := range c.Floods {
		spammer := system{"", func(ctx context.Context, _ []load.Key) (int, error) {
			return check(ctx, []load.Key{{Player: "spammer", Target: "crate"}})
		}}.withLoad(load.Plan{Callers: pacedCallers, Rate: rate})
		contenders = append(contenders, contender{fmt.Sprint("beside a flood of ", rate), func(ctx context.Context, length time.Duration) load.Result {
			const toStore = "shardwarden_store_batch_size_sum"
			before, beforeErr := site.metric(ctx, 0, toStore)
			results := runTogether(ctx, length, honest, spammer)
			after, afterErr := site.metric(ctx, 0, toStore)
			flooded[i] += float64(results[1].Judged)
			reached[i] += after - before - float64(results[0].Judged)
			return withFailure(results[0], errors.Join(beforeErr, afterErr, results[1].FirstFailure))
		}})
	}
	all, err := c.runInTurns(ctx, fmt.Sprintf("The other players of a shard, at %d checks a second", steadyRate), contenders...)
	if err != nil {
		return err
	}
	for i, rate := range c.Floods {
		fmt.Printf("  => of the flood of %d, %.1f%% never reached Redis; p99 is %.2f of that without\n",
			rate, 100*(1-reached[i]/flooded[i]), float64(all[i+1].p99)/float64(all[0].p99))
	}
	return nil
}

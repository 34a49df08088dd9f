package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

const rpcsPerModule, firstID = 100, 1_000_000

type definitionsCommand struct {
	turns
	Sizes []int `default:"10000,100000" help:"Definitions, registered a module of 100 at a time."`
}

func (c *definitionsCommand) Run(ctx context.Context, b *bench) error {
	shards := make([]*client.Client, len(c.Sizes))
	times := make([][]time.Duration, len(c.Sizes))
	for round := range c.Rounds {
		for i, size := range c.Sizes {
			before := len(b.cleanups)
			site, err := b.site(ctx, 1)
			if err != nil {
				return err
			}
			shards[i], err = site.shard(ctx, 0, "bench")
			if err != nil {
				return err
			}
			started := time.Now()
			if err := register(ctx, shards[i], size); err != nil {
				return err
			}
			times[i] = append(times[i], time.Since(started))
			if round < c.Rounds-1 {
				b.cleanUpTo(before) // the last round's sites are kept for the checks
			}
		}
	}
	fmt.Println("Registering")
	var contenders []contender
	for i, size := range c.Sizes {
		fmt.Printf("  %d: %v\n", size, median(times[i]).Round(time.Millisecond))
		contenders = append(contenders, system{fmt.Sprint(size, " definitions"), anyOf(shards[i], size)}.withLoad(load.Plan{Callers: callers}))
	}
	printRatio("the last over the first", float64(median(times[len(times)-1]))/float64(median(times[0])))
	all, err := c.runInTurns(ctx, "64 callers, on any of the definitions", contenders...)
	if err != nil {
		return err
	}
	printRatio("the last over the first", all[len(all)-1].perSecond/all[0].perSecond)
	return nil
}

func definitionOf(number int) registry.Definition {
	def := load.RPC
	def.Module = fmt.Sprint("Mod", number/rpcsPerModule)
	def.Name = fmt.Sprint("Rpc", number)
	def.ID = int32(firstID + number) //nolint:gosec // a few hundred thousand
	return def
}

func register(ctx context.Context, shard *client.Client, size int) error {
	for first := 0; first < size; first += rpcsPerModule {
		start := definitionOf(first)
		module := registry.Module{Name: start.Module, Range: &registry.Range{Min: start.ID, Max: start.ID + rpcsPerModule - 1}}
		for number := range rpcsPerModule {
			module.RPCs = append(module.RPCs, definitionOf(first+number))
		}
		if err := applyModule(ctx, shard, module); err != nil {
			return err
		}
	}
	return nil
}

// anyOf picks a random definition for each check.
func anyOf(shard *client.Client, size int) load.Checker {
	fill := load.Calls(load.RPC)
	return func(ctx context.Context, keys []load.Key) (int, error) {
		var call registry.Call
		fill(keys[0], &call)
		call.RPCID = firstID + rand.Int32N(int32(size)) //nolint:gosec // any will do
		return load.Count(shard.Check(ctx, &call))
	}
}

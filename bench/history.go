package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

// A difference of a few percent shows only over many short turns. A node writes its
// history once a second, and half of those writes fall into its own turns, so it pays for
// one write per second of load. Length must not divide a second, or the writes would
// always fall into the same node's turns.
type historyCommand struct {
	Rounds int           `default:"201" help:"Turns for each system; the tables give medians."`
	Length time.Duration `default:"170ms" help:"Of one turn."`
	Only   []string      `default:"ordinary,key,crowd" enum:"ordinary,key,crowd" help:"The kinds of work to measure."`
}

// cooldown is longer than the run, so all of a player's calls after the first are refused.
var cooldown = registry.Definition{
	Module: load.RPC.Module, Name: "Cooldown", ID: load.RPC.ID + 1, Direction: registry.ClientToServer, TargetType: "Crate",
	MinIntervalMS: 3_600_000, RateScope: registry.ScopeIdentity,
}

func (c *historyCommand) Run(ctx context.Context, b *bench) error {
	off, err := b.historyShard(ctx, "--history-retention", "0", "--abuse-limit", "0")
	if err != nil {
		return err
	}
	on, err := b.historyShard(ctx)
	if err != nil {
		return err
	}
	batches := load.Plan{Callers: 16, Batch: batchSize}
	one := batches
	one.Players = 1
	for _, work := range []struct {
		name, title string
		def         registry.Definition
		plan        load.Plan
	}{
		{"ordinary", "Ordinary checks, 64 callers", load.RPC, load.Plan{Callers: callers}},
		{"key", "A flood of one key, in batches", cooldown, one},
		{"crowd", "A flood of 50,000 players, all refused, in batches", cooldown, batches},
	} {
		if !slices.Contains(c.Only, work.name) {
			continue
		}
		all, err := turns{c.Rounds, c.Length}.runInTurns(ctx, work.title,
			system{"without a history", load.Through(off, work.def)}.withLoad(work.plan),
			system{"with it", load.Through(on, work.def)}.withLoad(work.plan))
		if err != nil {
			return err
		}
		fmt.Printf("  => with over without: %.3f\n", medianRatio(all[1].rates, all[0].rates))
	}
	return nil
}

// historyShard returns a client of a new node that has these flags, and not those of --node-flag.
func (b *bench) historyShard(ctx context.Context, flags ...string) (*client.Client, error) {
	site, err := b.customSite(ctx, 1, flags, nil)
	if err != nil {
		return nil, err
	}
	shard, err := site.shard(ctx, 0, "bench")
	if err != nil {
		return nil, err
	}
	return shard, applyModule(ctx, shard, registry.Module{Name: cooldown.Module, RPCs: []registry.Definition{cooldown}})
}

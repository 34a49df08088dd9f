package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/registry"
)

// A difference of a few percent shows only in many short turns. A node writes its
// history once a second, and half the writes fall into its own half of the time, so it
// pays for one in each second of its work. The length must not divide a second, or the
// writes would keep to one side.
type historyCommand struct {
	Rounds int           `default:"201" help:"Turns for each system; the tables give medians."`
	Length time.Duration `default:"170ms" help:"Of one turn."`
	Only   []string      `default:"ordinary,key,crowd" enum:"ordinary,key,crowd" help:"The kinds of work to measure."`
}

// cooldown outlasts the run, so every call of a player but the first is refused.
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
		all, err := turns{c.Rounds, c.Length}.take(ctx, work.title,
			system{"without a history", load.Through(off, work.def)}.under(work.plan),
			system{"with it", load.Through(on, work.def)}.under(work.plan))
		if err != nil {
			return err
		}
		fmt.Printf("  => with over without: %.3f\n", medianRatio(all[1].rates, all[0].rates))
	}
	return nil
}

// historyShard returns a client of a node with a Redis of its own.
func (b *bench) historyShard(ctx context.Context, flags ...string) (*client.Client, error) {
	server, err := b.redis(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(b.dir, "nodes")
	if err != nil {
		return nil, err
	}
	node, err := rig.NewNode(b.binary, dir, "n1", append(flags, "--redis", server.URL())...)
	if err != nil {
		return nil, err
	}
	b.undo = append(b.undo, node.Close)
	if err := node.Up(ctx); err != nil {
		return nil, err
	}
	shard, err := (&site{bench: b, nodes: []*rig.Node{node}}).shard(ctx, 0, "bench")
	if err != nil {
		return nil, err
	}
	module := registry.Module{Name: cooldown.Module, RPCs: []registry.Definition{cooldown}}
	_, err = shard.Apply(ctx, registry.Manifest{Modules: []registry.Module{module}}, registry.ApplyOptions{})
	return shard, err
}

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/load"
	"github.com/shardwarden/shardwarden/internal/rig"
	"github.com/shardwarden/shardwarden/registry"
)

// A node writes its history once a second, so a turn of whole seconds pays for its
// share of writes.
type historyCommand struct {
	Rounds int           `default:"21" help:"Turns for each system; the tables give medians."`
	Length time.Duration `default:"1s" help:"Of one turn."`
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
			underWay(system{"without a history", load.Through(off, work.def)}.under(work.plan)),
			underWay(system{"with it", load.Through(on, work.def)}.under(work.plan)))
		if err != nil {
			return err
		}
		fmt.Printf("  => with over without: %.3f\n", medianRatio(all[1].rates, all[0].rates))
	}
	return nil
}

// underWay measures a contender only after it has run for the time between two writes.
// By then the other's last write is over, and its own next one is of full size.
func underWay(one contender) contender {
	return contender{one.name, func(ctx context.Context, length time.Duration) load.Result {
		if start := one.run(ctx, 1050*time.Millisecond); start.Failed > 0 {
			return start
		}
		return one.run(ctx, length)
	}}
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

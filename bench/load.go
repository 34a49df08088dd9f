package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/rig"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	rpcID    = 5001
	interval = 500 * time.Millisecond
	targets  = 20
)

// The one RPC has every rule on.
var manifest = registry.Manifest{Modules: []registry.Module{{
	Name: "Bench", Range: &registry.Range{Min: 5000, Max: 5099},
	RPCs: []registry.Definition{{
		Name: "Interact", ID: rpcID, Direction: registry.ClientToServer, TargetType: "Crate",
		RequireAuthenticatedSender: true, RequireAliveSender: true, RequireTargetOwnership: true,
		MinIntervalMS: interval.Milliseconds(), MaxDistance: 3,
	}},
}}}

// A limiter says whether a player may act on a target now.
type limiter func(ctx context.Context, player, target string) (accepted bool, err error)

func (b *bench) shard(ctx context.Context, node *rig.Node) (*client.Client, error) {
	shard, err := client.New(ctx, client.Config{Servers: []string{node.Address()}, Shard: "bench-" + node.ID})
	if err != nil {
		return nil, err
	}
	b.undo = append(b.undo, shard.Close)
	_, err = shard.Apply(ctx, manifest, registry.ApplyOptions{})
	return shard, err
}

func limiterOf(shard *client.Client) limiter {
	return func(ctx context.Context, player, target string) (bool, error) {
		verdict := shard.Check(ctx, &registry.Call{
			RPCID:  rpcID,
			Sender: registry.Sender{Identity: player, Player: registry.Player{Identity: player, Alive: true, Position: registry.At(10, 0, 10)}},
			Target: registry.Target{ID: target, Kinds: []string{"Crate", "ItemBase"}, Owner: player, Position: registry.At(11, 0, 10)},
		})
		if !verdict.Accepted && verdict.Reason != registry.RateLimited {
			return false, fmt.Errorf("%s: %s", verdict.Reason, verdict.Message())
		}
		return verdict.Accepted, nil
	}
}

// load is how hard to press.
type load struct {
	Callers int `default:"64"    help:"Goroutines, each with one check under way."`
	Players int `default:"50000" help:"Each has 20 targets; every check picks one key at random."`
}

type result struct {
	perSecond, acceptedShare float64
	p50, p99                 time.Duration
}

// press keeps every caller busy for the given time. Any error ends it.
func (l load) press(ctx context.Context, limit limiter, length time.Duration) (result, error) {
	type tally struct {
		accepted  int
		latencies []time.Duration
	}
	tallies := make([]tally, l.Callers)
	group, ctx := errgroup.WithContext(ctx)
	started := time.Now()
	for i := range tallies {
		group.Go(func() error {
			var own tally
			for before := time.Now(); before.Sub(started) < length; {
				//nolint:gosec // keys need not be secret
				accepted, err := limit(ctx, "player-"+strconv.Itoa(rand.IntN(l.Players)), "crate-"+strconv.Itoa(rand.IntN(targets)))
				if err != nil {
					return err
				}
				if accepted {
					own.accepted++
				}
				after := time.Now()
				own.latencies, before = append(own.latencies, after.Sub(before)), after
			}
			tallies[i] = own
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return result{}, err
	}
	took := time.Since(started)
	var all tally
	for _, one := range tallies {
		all.accepted, all.latencies = all.accepted+one.accepted, append(all.latencies, one.latencies...)
	}
	slices.Sort(all.latencies)
	count := len(all.latencies)
	return result{float64(count) / took.Seconds(), float64(all.accepted) / float64(count), all.latencies[count/2], all.latencies[count*99/100]}, nil
}

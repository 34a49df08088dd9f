package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	tickRate = 30
	tick     = time.Second / tickRate

	// joinsAtOnce is the size of one wave of joins.
	joinsAtOnce = 25
)

// variant returns load.RPC, which has every rule on, with another id and interval.
func variant(name string, number int32, interval time.Duration) registry.Definition {
	def := load.RPC
	def.Name = name
	def.ID += number
	def.MinIntervalMS = interval.Milliseconds()
	return def
}

// localSite returns one node and its Redis, with defs registered beside load.RPC.
func (b *bench) localSite(ctx context.Context, defs ...registry.Definition) (*site, error) {
	site, err := b.site(ctx, 1)
	if err != nil {
		return nil, err
	}
	registrar, err := site.shard(ctx, 0, "registrar")
	if err != nil {
		return nil, err
	}
	defer registrar.Close()
	return site, applyModule(ctx, registrar, registry.Module{Name: load.RPC.Module, RPCs: defs})
}

// joinedSite returns a localSite with its shards, and the players who have joined them.
func (b *bench) joinedSite(ctx context.Context, shardCount, playerCount int, defs ...registry.Definition) (*site, []*client.Client, []*client.Player, error) {
	site, err := b.localSite(ctx, defs...)
	if err != nil {
		return nil, nil, nil, err
	}
	shards, err := site.shards(ctx, shardCount)
	if err != nil {
		return nil, nil, nil, err
	}
	joined, err := joinAll(ctx, shards, playerCount)
	return site, shards, joined, err
}

// distantShard returns a client that is roundTrip away from the first node.
func (s *site) distantShard(ctx context.Context, config client.Config, roundTrip time.Duration) (*client.Client, error) {
	address, err := s.delayed(ctx, s.nodes[0].GRPCAddress(), roundTrip)
	if err != nil {
		return nil, err
	}
	config.GRPCServers = []string{address}
	return s.open(ctx, config)
}

// identity is that of a player in the keys of package load.
func identity(player int) string {
	return load.KeyOf(player, 0).Player
}

// joinAll spreads count players over the shards, and waits for their arrivals.
func joinAll(ctx context.Context, shards []*client.Client, count int) ([]*client.Player, error) {
	joined := make([]*client.Player, count)
	waves := (count + joinsAtOnce - 1) / joinsAtOnce
	err := inParallel(waves, func(wave int) error {
		// A wave is on one shard, as when a server fills up.
		shard := shards[wave%len(shards)]
		first := wave * joinsAtOnce
		last := min(first+joinsAtOnce, count)
		for i := first; i < last; i++ {
			joined[i] = shard.Join(identity(i), client.ConnectOptions{})
		}
		// A machine that stalls may fail a connect, which the client then repeats.
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		return rig.Until(ctx, func() error { return awaitArrivals(ctx, joined[first:last]...) })
	})
	return joined, err
}

// awaitArrivals fails if a connect went unanswered, or missed its hand-over.
func awaitArrivals(ctx context.Context, stays ...*client.Player) error {
	for _, stay := range stays {
		select {
		case <-stay.Ready():
		case <-ctx.Done():
			return ctx.Err()
		}
		arrival, err := stay.Arrival()
		if err != nil {
			return fmt.Errorf("%s did not arrive: %w", stay.Stay().Identity, err)
		}
		if arrival.Handover == client.HandoverMissed {
			return fmt.Errorf("the hand-over of %s was missed", stay.Stay().Identity)
		}
	}
	return nil
}

// decide fails unless the shard gives the verdict by itself, and it is accepted or rate_limited.
func decide(stay *client.Player, call *registry.Call) (accepted int, _ error) {
	verdict, decided := stay.TryCheck(call)
	if !decided {
		return 0, errors.New("TryCheck left a call to the store")
	}
	if verdict.Accepted && !verdict.Degraded {
		return 1, nil
	}
	return load.Count(verdict)
}

// tryCheckSystem passes each key to TryCheck. joined is indexed by the keys' numbers.
func tryCheckSystem(joined []*client.Player) system {
	fill := load.Calls(load.RPC)
	return system{ours + ", TryCheck", func(_ context.Context, keys []load.Key) (int, error) {
		var call registry.Call
		total := 0
		for _, key := range keys {
			fill(key, &call)
			accepted, err := decide(joined[key.Number], &call)
			if err != nil {
				return 0, err
			}
			total += accepted
		}
		return total, nil
	}}
}

// loopStats is how well a loop kept its pace.
type loopStats struct {
	perSecond  float64
	longestGap time.Duration
}

// runLoop calls update 30 times a second, as a game's loop does. Ticks that it is too
// late for are dropped, so a loop that waits shows as a lower rate.
func runLoop(ctx context.Context, length time.Duration, update func(number int) error) (loopStats, error) {
	var stats loopStats
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	started := time.Now()
	previous := started
	for number := 0; time.Since(started) < length; number++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return stats, ctx.Err()
		}
		now := time.Now()
		stats.longestGap = max(stats.longestGap, now.Sub(previous))
		stats.perSecond = float64(number+1) / now.Sub(started).Seconds()
		previous = now
		if err := update(number); err != nil {
			return stats, err
		}
	}
	return stats, nil
}

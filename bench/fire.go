package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	fireInterval  = 100 * time.Millisecond
	fireTolerance = 30 * time.Millisecond
)

type fireCommand struct {
	Length     time.Duration   `default:"45s" trial:"3s" help:"Of the run. All games play at the same time."`
	RoundTrips []time.Duration `default:"0s,80ms,250ms" help:"From the shards to the node. Each has a game for each clock."`
	Honest     int             `default:"99" trial:"12" help:"Players in a game who fire every third tick."`
	Cheats     int             `default:"10" trial:"4" help:"Players who fire every tick. As many again also hop between shards."`
}

// A fireGame is one game: two shards, their players, and a loop that drives both.
type fireGame struct {
	roundTrip time.Duration
	clockName string
	// now reads the same clock as the shards do.
	now      func() time.Duration
	tickTime atomic.Int64
	shards   [2]*client.Client

	honest, cheats, hoppers []*shooter
	loop                    loopStats
	took                    time.Duration
}

func fireRule() registry.Definition {
	def := variant("Fire", 2, fireInterval)
	def.ToleranceMS = fireTolerance.Milliseconds()
	return def
}

func (c *fireCommand) Run(ctx context.Context, b *bench) error {
	site, err := b.localSite(ctx, fireRule())
	if err != nil {
		return err
	}
	var games []*fireGame
	for _, byTicks := range []bool{false, true} {
		for _, roundTrip := range c.RoundTrips {
			game := &fireGame{roundTrip: roundTrip}
			if err := game.open(ctx, site, len(games), byTicks); err != nil {
				return err
			}
			if err := c.populate(ctx, game, len(games)); err != nil {
				return err
			}
			games = append(games, game)
		}
	}
	var playing errgroup.Group
	for _, game := range games {
		playing.Go(func() error { return game.play(ctx, c.Length) })
	}
	if err := playing.Wait(); err != nil {
		return err
	}
	printHonest(games)
	printCheats(games)
	return nil
}

func (g *fireGame) open(ctx context.Context, site *site, number int, byTicks bool) (err error) {
	var config client.Config
	started := time.Now()
	g.clockName = "default"
	g.now = func() time.Duration { return time.Since(started) }
	if byTicks {
		g.clockName = "ticks"
		g.now = func() time.Duration { return time.Duration(g.tickTime.Load()) }
		config.Clock = g.now
	}
	for i := range g.shards {
		config.Shard = fmt.Sprintf("bench-%d-%d", number, i)
		g.shards[i], err = site.distantShard(ctx, config, g.roundTrip)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *fireCommand) populate(ctx context.Context, g *fireGame, number int) error {
	all := make([]*shooter, c.Honest+2*c.Cheats)
	fill := load.Calls(fireRule())
	for i := range all {
		key := load.KeyOf(number*len(all)+i, 0)
		all[i] = &shooter{stay: g.shards[0].Join(key.Player, client.ConnectOptions{})}
		fill(key, &all[i].call)
	}
	g.honest = all[:c.Honest]
	g.cheats = all[c.Honest : c.Honest+c.Cheats]
	g.hoppers = all[c.Honest+c.Cheats:]
	return awaitArrivals(ctx, mapSlice(all, func(s *shooter) *client.Player { return s.stay })...)
}

func (g *fireGame) play(ctx context.Context, length time.Duration) (err error) {
	started := time.Now()
	g.loop, err = runLoop(ctx, length, g.update)
	g.took = time.Since(started)
	return err
}

func (g *fireGame) update(number int) error {
	g.tickTime.Add(int64(tick))
	for _, shard := range g.shards {
		shard.Pump()
	}
	for i, player := range g.honest {
		if (number+i)%3 == 0 {
			player.fire(g.now)
		}
	}
	for _, cheat := range g.cheats {
		cheat.fire(g.now)
	}
	for i, hopper := range g.hoppers {
		hopper.fire(g.now)
		// Half transfer first, and half join without leaving. Each stays for a different time.
		hopper.hop(g.shards, i%2 == 0, 1+i)
	}
	return nil
}

func printHonest(games []*fireGame) {
	fmt.Printf("\nHonest fire, every third tick at %d Hz; the rule is %v with a tolerance of %v\n", tickRate, fireInterval, fireTolerance)
	fmt.Printf("  %-8s %10s %8s %8s %8s %9s %9s %12s\n", "CLOCK", "ROUND TRIP", "SHOTS", "REFUSED", "SHARE", "DEGRADED", "LOOP", "LONGEST GAP")
	for _, g := range games {
		sum := total(g.honest)
		refused := sum.shots - sum.accepted
		fmt.Printf("  %-8s %10v %8d %8d %7.3f%% %9d %6.2f Hz %12v\n", g.clockName, g.roundTrip, sum.shots, refused,
			100*float64(refused)/float64(sum.shots), sum.degraded, g.loop.perSecond, g.loop.longestGap.Round(100*time.Microsecond))
	}
}

func printCheats(games []*fireGame) {
	fmt.Printf("\nCheats in the same games, who fire every tick: accepted calls of the best one. No two may be closer than %v\n", fireInterval-fireTolerance)
	fmt.Printf("  %-8s %10s %8s %8s %8s %8s %8s %9s %9s\n", "CLOCK", "ROUND TRIP", "ALLOWED", "STAYING", "HOPPING", "HOPS", "MISSED", "DEGRADED", "CLOSEST")
	for _, g := range games {
		staying := total(g.cheats)
		hopping := total(g.hoppers)
		allowed := 1 + int((g.took+fireTolerance)/fireInterval)
		fmt.Printf("  %-8s %10v %8d %8d %8d %8d %8d %9d %9v\n", g.clockName, g.roundTrip, allowed, staying.mostAccepted, hopping.mostAccepted,
			hopping.hops, hopping.missed, staying.degraded+hopping.degraded, min(staying.closest, hopping.closest).Round(100*time.Microsecond))
	}
}

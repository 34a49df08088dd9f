package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

type redisWorkCommand struct {
	Rounds  int           `default:"3" trial:"1" help:"Samples; the table gives medians."`
	Length  time.Duration `default:"10s" trial:"2s" help:"Of one sample."`
	Shards  int           `default:"10" trial:"2" help:"Each is a client with its own connection."`
	Players int           `default:"2000" trial:"200" help:"In all, for each pace."`
}

// A pace is how often every player calls. Each has a Redis and a node of its own.
type pace struct {
	name string
	// A player calls once in so many ticks, and takes so many targets in turn.
	everyTicks, targets int

	site             *site
	shards           []*client.Client
	joined           []*client.Player
	checks, accepted int
}

func (c *redisWorkCommand) Run(ctx context.Context, b *bench) error {
	paces := []*pace{
		{name: "1 a second", everyTicks: tickRate, targets: 1},
		{name: "30 a second, on 6 targets", everyTicks: 1, targets: 6},
		{name: "30 a second, on 1 target", everyTicks: 1, targets: 1},
	}
	for _, p := range paces {
		var err error
		p.site, p.shards, p.joined, err = b.joinedSite(ctx, c.Shards, c.Players, fireRule())
		if err != nil {
			return err
		}
	}
	const startUp = 2 * time.Second
	length := startUp + time.Duration(c.Rounds)*c.Length
	uses := make([]redisUse, len(paces))
	var running errgroup.Group
	for i, p := range paces {
		running.Go(func() error {
			_, err := runLoop(ctx, length, p.update)
			return err
		})
		running.Go(func() (err error) {
			time.Sleep(startUp)
			uses[i], err = p.site.sampleRedis(ctx, c.Rounds, c.Length)
			return err
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	fmt.Printf("\nRedis's work for %d joined players on %d shards, with a rule of %v\n", c.Players, c.Shards, fireInterval)
	fmt.Printf("  %-27s %10s %9s %12s %12s\n", "EACH PLAYER", "CHECKS/S", "ACCEPTED", "COMMANDS/S", "OF A CORE")
	for i, p := range paces {
		fmt.Printf("  %-27s %10.0f %8.1f%% %12.0f %11.2f%%\n",
			p.name, float64(p.checks)/length.Seconds(), 100*float64(p.accepted)/float64(p.checks), uses[i].commands, 100*uses[i].coreShare)
	}
	printRatio("commands at 30 accepted calls over those at 1", uses[1].commands/uses[0].commands)
	printRatio("CPU at 30 accepted calls over that at 1", uses[1].coreShare/uses[0].coreShare)
	return nil
}

func (p *pace) update(number int) error {
	for _, shard := range p.shards {
		shard.Pump()
	}
	fill := load.Calls(fireRule())
	var call registry.Call
	for player := number % p.everyTicks; player < len(p.joined); player += p.everyTicks {
		fill(load.KeyOf(player, number%p.targets), &call)
		accepted, err := decide(p.joined[player], &call)
		if err != nil {
			return err
		}
		p.checks++
		p.accepted += accepted
	}
	return nil
}

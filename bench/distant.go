package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/internal/cli/load"
)

const (
	distantRate = 50
	// settleTime is left out of Redis's figures, so that those of polls show what they cost when idle.
	settleTime = 2 * time.Second
)

type distantCommand struct {
	RoundTrip time.Duration `default:"20ms" help:"From the node to Redis."`
	Length    time.Duration `default:"10s" trial:"3s" help:"Of the checks beside each kind of work."`
	Polls     int           `default:"900" help:"Idle long polls of each kind, one for each shard."`
	Connects  int           `default:"2000" help:"That one shard sends at once, each in its own request."`
	Shards    int           `default:"300" help:"To list and to finish."`
	Players   int           `default:"10" help:"On each of those."`
}

// A distantSite is a node whose Redis is far away, and a Go client that checks.
type distantSite struct {
	*site
	checks system
}

func (c *distantCommand) Run(ctx context.Context, b *bench) error {
	fmt.Printf("\n%d checks a second, with Redis %v from the node. Other work comes over HTTP\n", distantRate, c.RoundTrip)
	fmt.Printf("  %-18s %10s %10s %8s %12s %10s\n", "BESIDE", "P50", "P99", "FAILED", "COMMANDS/S", "OF A CORE")
	for _, beside := range []crowdCommand{{Work: "syncs"}, {Work: "syncs", Count: c.Polls}, {Work: "readers", Count: c.Polls}, {Work: "connects", Count: c.Connects}} {
		if err := c.measure(ctx, b, beside); err != nil {
			return fmt.Errorf("beside %d %s: %w", beside.Count, beside.Work, err)
		}
	}
	return c.timeAllShards(ctx, b)
}

func (c *distantCommand) open(ctx context.Context, b *bench) (*distantSite, error) {
	server, err := b.redis(ctx)
	if err != nil {
		return nil, err
	}
	address, err := b.delayed(ctx, server.Address(), c.RoundTrip)
	if err != nil {
		return nil, err
	}
	site, err := b.siteOn(ctx, server, "redis://"+address, 1, b.nodeFlags, nil)
	if err != nil {
		return nil, err
	}
	checks, _, _, err := site.transports(ctx)
	return &distantSite{site, checks}, err
}

// measure times checks while a crowd works.
func (c *distantCommand) measure(ctx context.Context, b *bench, crowd crowdCommand) error {
	defer b.cleanUpTo(len(b.cleanups))
	self, err := os.Executable()
	if err != nil {
		return err
	}
	site, err := c.open(ctx, b)
	if err != nil {
		return err
	}
	checks := site.checks.withLoad(load.Plan{Callers: pacedCallers, Rate: distantRate})
	checks.run(ctx, warmUp)

	var running errgroup.Group
	running.Go(func() error {
		// Shards have machines of their own, so the crowd must not take the node's cores.
		command := exec.CommandContext(ctx, "nice", "-n", "19", self, "--binary", b.binary, "crowd", //nolint:gosec // this program
			site.nodes[0].Address(), crowd.Work, fmt.Sprint(crowd.Count), c.Length.String())
		command.Stderr = os.Stderr
		return command.Run()
	})
	var use redisUse
	running.Go(func() (err error) {
		time.Sleep(settleTime)
		use, err = site.sampleRedis(ctx, 1, c.Length-settleTime)
		return err
	})
	result := checks.run(ctx, c.Length)
	err = running.Wait()
	fmt.Printf("  %-18s %10v %10v %8d %12.0f %9.1f%%\n",
		fmt.Sprint(crowd.Count, " ", crowd.Work), result.P50, result.P99, result.Failed, use.commands, 100*use.coreShare)
	return err
}

func (c *distantCommand) timeAllShards(ctx context.Context, b *bench) error {
	site, err := c.open(ctx, b)
	if err != nil {
		return err
	}
	web := b.httpClient(site.nodes[0].Address())
	err = atOnce(c.Shards, func(shard int) error {
		err := web.call(ctx, "/v1/shards/heartbeat", `{"shard":"s%d"}`, shard)
		for player := range c.Players {
			err = errors.Join(err, web.call(ctx, "/v1/players/connect", `{"shard":"s%d","identity":"p%[1]d-%d"}`, shard, player))
		}
		return err
	})
	if err != nil {
		return err
	}
	fmt.Printf("\nWith %d shards of %d players\n", c.Shards, c.Players)
	for _, request := range [][2]string{{"/v1/shards/list", "{}"}, {"/v1/node/diagnose", "{}"}, {"/v1/missions/finish", `{"all":true}`}} {
		started := time.Now()
		if err := web.call(ctx, request[0], "%s", request[1]); err != nil {
			return err
		}
		fmt.Printf("  %-24s %9v\n", request[0], time.Since(started).Round(time.Millisecond))
	}
	return nil
}

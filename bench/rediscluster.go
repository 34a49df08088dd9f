package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

type redisClusterCommand struct {
	turns
	Callers int `default:"16" help:"Each has one batch of 100 under way. With 1, no two share a script."`
}

var (
	usedCPU     = regexp.MustCompile(`used_cpu_(?:sys|user):([\d.]+)`)
	scriptCalls = regexp.MustCompile(`cmdstat_evalsha:calls=(\d+)`)
)

// A meteredRedis is one server or the masters of a cluster, and what each turn has cost them.
type meteredRedis struct {
	name, url string
	servers   []*rig.Redis

	microsPerCheck, scriptsPerBatch []float64
}

func (c *redisClusterCommand) Run(ctx context.Context, b *bench) error {
	single, err := b.redis(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(b.dir, "cluster")
	if err != nil {
		return err
	}
	cluster, err := rig.StartRedisCluster(ctx, dir)
	if err != nil {
		return err
	}
	b.cleanups = append(b.cleanups, cluster.Close)
	stores := []*meteredRedis{
		{name: "one Redis", url: single.URL(), servers: []*rig.Redis{single}},
		{name: "three masters", url: cluster.URL(), servers: cluster.Masters},
	}
	var contenders []contender
	for _, store := range stores {
		checks, err := store.connect(ctx, b)
		if err != nil {
			return err
		}
		contenders = append(contenders, store.meter(checks.withLoad(load.Plan{Callers: c.Callers, Batch: batchSize})))
	}
	if _, err := c.runInTurns(ctx, fmt.Sprintf("Batches of 100 from %d callers", c.Callers), contenders...); err != nil {
		return err
	}
	// The first turn only warms up.
	for _, store := range stores {
		fmt.Printf("  %s: %.1f µs of Redis's CPU for a check, and %.1f scripts for 100\n",
			store.name, median(store.microsPerCheck[1:]), median(store.scriptsPerBatch[1:]))
	}
	printRatio("Redis's CPU for a check, over that of one Redis", medianRatio(stores[1].microsPerCheck[1:], stores[0].microsPerCheck[1:]))
	return nil
}

// connect starts a node, and returns a shard that holds all players.
func (m *meteredRedis) connect(ctx context.Context, b *bench) (system, error) {
	site, err := b.siteOn(ctx, m.servers[0], m.url, 1, b.nodeFlags, nil)
	if err != nil {
		return system{}, err
	}
	shards, err := site.shards(ctx, 1)
	if err != nil {
		return system{}, err
	}
	check := byPlayer(shards)
	// A player's first check costs more than those that follow.
	return system{m.name, check}, inParallel(players/batchSize, func(batch int) error {
		keys := make([]load.Key, batchSize)
		for i := range keys {
			keys[i] = load.KeyOf(batch*batchSize+i, 0)
		}
		_, err := check(ctx, keys)
		return err
	})
}

func (m *meteredRedis) meter(one contender) contender {
	return contender{one.name, func(ctx context.Context, length time.Duration) load.Result {
		cpuBefore, scriptsBefore, beforeErr := m.totals(ctx)
		result := one.run(ctx, length)
		cpuAfter, scriptsAfter, afterErr := m.totals(ctx)
		checks := float64(result.Judged)
		m.microsPerCheck = append(m.microsPerCheck, (cpuAfter-cpuBefore)*1e6/checks)
		m.scriptsPerBatch = append(m.scriptsPerBatch, (scriptsAfter-scriptsBefore)*batchSize/checks)
		return withFailure(result, errors.Join(beforeErr, afterErr))
	}}
}

// totals sums over all servers, since their start.
func (m *meteredRedis) totals(ctx context.Context) (cpuSeconds, scripts float64, _ error) {
	for _, server := range m.servers {
		info, err := server.Do(ctx, "INFO", "cpu", "commandstats").Text()
		if err != nil {
			return 0, 0, err
		}
		cpuSeconds += sumOf(usedCPU, info)
		scripts += sumOf(scriptCalls, info)
	}
	return cpuSeconds, scripts, nil
}

func sumOf(pattern *regexp.Regexp, text string) (sum float64) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		number, _ := strconv.ParseFloat(match[1], 64) // the pattern allows only digits
		sum += number
	}
	return sum
}

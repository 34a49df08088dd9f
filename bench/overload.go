package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	greedyClients = 50
	modestRate    = 1000
)

type overloadCommand struct {
	turns
	Rate int `default:"200000" help:"Checks a second that the greedy shards ask for together."`
}

func (c *overloadCommand) Run(ctx context.Context, b *bench) error {
	site, err := b.site(ctx, 1)
	if err != nil {
		return err
	}
	many, err := site.shards(ctx, greedyClients)
	if err != nil {
		return err
	}
	if err := populate(ctx, many, players); err != nil {
		return err
	}
	// The greedy shard needs many clients: a single one would limit itself, and never overload the node.
	one := make([]*client.Client, greedyClients)
	site.heartbeats = -1
	for i := range one {
		one[i], err = site.shard(ctx, 0, "greedy")
		if err != nil {
			return err
		}
	}
	if err := c.measure(ctx, site, "One greedy shard", byPlayer(one)); err != nil {
		return err
	}
	return c.measure(ctx, site, fmt.Sprint(greedyClients, " greedy shards"), byPlayer(many))
}

func (c *overloadCommand) measure(ctx context.Context, site *site, title string, greedy load.Checker) error {
	var wrong atomic.Pointer[error]
	flood := system{"", func(ctx context.Context, keys []load.Key) (int, error) {
		accepted, err := greedy(ctx, keys)
		if err != nil && !strings.HasPrefix(err.Error(), string(registry.Unavailable)) {
			wrong.Store(&err)
		}
		return accepted, err
	}}.withLoad(load.Plan{Callers: 4096, Batch: batchSize, Rate: c.Rate})
	var greedyResults, modestResults []load.Result
	past := contender{"past capacity", func(ctx context.Context, length time.Duration) load.Result {
		results := runTogether(ctx, length, flood, contender{run: site.modestShard})
		greedyResults = append(greedyResults, results[0])
		modestResults = append(modestResults, results[1])
		results[0].Failed = 0 // unavailable is expected here
		if err := wrong.Load(); err != nil {
			return withFailure(results[0], *err)
		}
		return withFailure(results[0], results[1].FirstFailure)
	}}
	all, err := c.runInTurns(ctx, fmt.Sprintf("%s, asking for %d checks a second", title, c.Rate), system{"capacity", greedy}.inBatches(ctx, players), past)
	if err != nil {
		return err
	}
	resident, err := site.metric(ctx, 0, "process_resident_memory_bytes")
	printRatio("throughput over capacity", all[1].perSecond/all[0].perSecond)
	fmt.Printf("  => %.0f%% got unavailable, at a p99 of %v; the first: %v\n",
		100*median(mapSlice(greedyResults[1:], func(r load.Result) float64 { return float64(r.Failed) / float64(r.Failed+r.Judged+r.Skipped) })),
		median(mapSlice(greedyResults[1:], func(r load.Result) time.Duration { return r.FailedP99 })), greedyResults[1].FirstFailure)
	fmt.Printf("  => a shard at %d checks a second lost none, at a p99 of %v; the node has %.0f MB\n",
		modestRate, median(mapSlice(modestResults[1:], func(r load.Result) time.Duration { return r.P99 })), resident/1e6)
	return err
}

// modestShard runs in a process of its own, where the greedy callers' goroutines
// cannot delay it.
func (s *site) modestShard(ctx context.Context, length time.Duration) load.Result {
	command := exec.CommandContext(ctx, s.binary, "bench", "--server", s.nodes[0].Address(), "--json", //nolint:gosec // the binary under test
		"--rate", strconv.Itoa(modestRate), "--duration", (length * 3 / 4).String(), "--warm-up", "0s")
	output, err := command.Output()
	var report struct {
		Failed, Skipped int
		P99             float64 `json:"p99_ms"`
	}
	// Go by the report, not the exit code, which also fails a run whose last answers were late.
	if json.Unmarshal(output, &report) != nil || report.P99 == 0 || report.Failed+report.Skipped > 0 {
		return withFailure(load.Result{}, errors.Join(fmt.Errorf("the modest shard: %s", output), err))
	}
	return load.Result{P99: time.Duration(report.P99 * float64(time.Millisecond))}
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/internal/load"
)

const (
	greedyBatch = 100
	modestRate  = 1000
)

type overloadCommand struct {
	turns
	Rate int `default:"400000" help:"Checks a second that the greedy shards ask for together."`
}

func (c *overloadCommand) Run(ctx context.Context, b *bench) error {
	site, err := b.site(ctx, 1)
	if err != nil {
		return err
	}
	crowd, err := site.shards(ctx, 50)
	if err != nil {
		return err
	}
	if err := populate(ctx, crowd, players); err != nil {
		return err
	}

	for _, count := range []int{1, len(crowd)} {
		greedy := system{"at capacity", byPlayer(crowd[:count])}
		flood := greedy.under(load.Plan{Callers: 4096, Batch: greedyBatch, Rate: c.Rate})
		var turnedAway, bystander []load.Result
		past := contender{"past it", func(ctx context.Context, length time.Duration) load.Result {
			results := together(ctx, length, flood, contender{run: site.modestShard})
			turnedAway, bystander = append(turnedAway, results[0]), append(bystander, results[1])
			results[0].Failed = 0 // as they should
			return failing(results[0], results[1].FirstFailure)
		}}
		all, err := c.take(ctx, fmt.Sprintf("Greedy shards: %d, asking for %d checks a second", count, c.Rate),
			greedy.under(load.Plan{Callers: batchCallers, Batch: greedyBatch}), past)
		if err != nil {
			return err
		}
		resident, err := site.metric(ctx, 0, "process_resident_memory_bytes")
		if err != nil {
			return err
		}
		printRatio("throughput over that at capacity", all[1].perSecond/all[0].perSecond)
		fmt.Printf("  => %.0f%% got unavailable, at a p99 of %v; the first: %v\n",
			100*median(each(turnedAway[1:], func(r load.Result) float64 { return float64(r.Failed) / float64(r.Failed+r.Judged+r.Skipped) })),
			median(each(turnedAway[1:], func(r load.Result) time.Duration { return r.FailedP99 })), turnedAway[1].FirstFailure)
		fmt.Printf("  => a shard at %d checks a second lost none, at a p99 of %v; the node has %.0f MB\n",
			modestRate, median(each(bystander[1:], func(r load.Result) time.Duration { return r.P99 })), resident/1e6)
	}
	return nil
}

// modestShard runs in a process of its own, where the greedy callers' goroutines
// cannot delay it.
func (s *site) modestShard(ctx context.Context, length time.Duration) load.Result {
	command := exec.CommandContext(ctx, s.binary, "bench", "--server", s.nodes[0].Address(), "--json", //nolint:gosec // the binary under test
		"--rate", strconv.Itoa(modestRate), "--duration", (length * 3 / 4).String(), "--warm-up", "0s")
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("the modest shard: %s", exit.Stderr)
	}
	var report struct {
		P99 float64 `json:"p99_ms"`
	}
	err = cmp.Or(err, json.Unmarshal(output, &report))
	return failing(load.Result{P99: time.Duration(report.P99 * float64(time.Millisecond))}, err)
}

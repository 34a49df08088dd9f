package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/cli/load"
)

const (
	players = 50_000
	targets = 20
	warmUp  = time.Second

	callers, batchSize = 64, 100
)

// turns is how often and how long each contender runs.
type turns struct {
	Rounds int           `default:"5"  trial:"1"  help:"Turns for each system; the tables give medians."`
	Length time.Duration `default:"3s" trial:"1s" help:"Of one turn."`
}

// A contender runs for a time and says how it went.
type contender struct {
	name string
	run  func(context.Context, time.Duration) load.Result
}

func (s system) withLoad(plan load.Plan) contender {
	if plan.Players == 0 {
		plan.Players = players
	}
	return contender{s.name, func(ctx context.Context, length time.Duration) load.Result {
		plan.Targets = targets
		plan.Length = length
		return plan.Run(ctx, s.check)
	}}
}

// inBatches tries a few numbers of callers, and takes the one that suits s best.
func (s system) inBatches(ctx context.Context, players int) (best contender) {
	s.withLoad(load.Plan{Callers: 8, Batch: batchSize, Players: players}).run(ctx, warmUp)
	var most float64
	for _, callers := range []int{4, 16, 64} {
		one := system{fmt.Sprintf("%s, %d callers", s.name, callers), s.check}.withLoad(load.Plan{Callers: callers, Batch: batchSize, Players: players})
		if rate := one.run(ctx, warmUp).PerSecond(); rate >= most {
			best = one
			most = rate
		}
	}
	return best
}

// figures are the medians of a contender's turns.
type figures struct {
	name                     string
	perSecond, acceptedShare float64
	p50, p99, p999           time.Duration
	rates                    []float64 // of each turn
	judged, refused          int       // in all turns
}

// runInTurns runs the contenders in turns, so that a drift in the machine's speed affects
// them alike, and prints their figures. It stops at the first failed check.
func (t turns) runInTurns(ctx context.Context, title string, contenders ...contender) ([]figures, error) {
	fmt.Printf("\n%s\n", title)
	results := make([][]load.Result, len(contenders))
	for round := range 1 + t.Rounds {
		for i, one := range contenders {
			length := t.Length
			if round == 0 {
				length = warmUp
			}
			result := one.run(ctx, length)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			if result.Failed > 0 {
				return nil, fmt.Errorf("%s: %w", one.name, result.FirstFailure)
			}
			if round > 0 {
				results[i] = append(results[i], result)
			}
		}
	}
	fmt.Printf("  %-35s %10s %9s %9s %9s %9s   %s\n", "", "PER SECOND", "P50", "P99", "P99.9", "ACCEPTED", "TURNS")
	all := make([]figures, len(contenders))
	for i, one := range contenders {
		own := results[i]
		rates := mapSlice(own, load.Result.PerSecond)
		all[i] = figures{
			name:          one.name,
			perSecond:     median(rates),
			acceptedShare: median(mapSlice(own, load.Result.AcceptedShare)),
			p50:           median(mapSlice(own, func(r load.Result) time.Duration { return r.P50 })),
			p99:           median(mapSlice(own, func(r load.Result) time.Duration { return r.P99 })),
			p999:          median(mapSlice(own, func(r load.Result) time.Duration { return r.P999 })),
			rates:         rates,
		}
		for _, result := range own {
			all[i].judged += result.Judged
			all[i].refused += result.Judged - result.Accepted
		}
		f := all[i]
		fmt.Printf("  %-36s %9.0f %9v %9v %9v %8.1f%%   %.0f to %.0f\n",
			f.name, f.perSecond, f.p50, f.p99, f.p999, 100*f.acceptedShare, slices.Min(rates), slices.Max(rates))
	}
	return all, nil
}

func runTogether(ctx context.Context, length time.Duration, contenders ...contender) []load.Result {
	results := make([]load.Result, len(contenders))
	var running sync.WaitGroup
	for i, one := range contenders {
		running.Go(func() { results[i] = one.run(ctx, length) })
	}
	running.Wait()
	return results
}

// withFailure counts err, unless it is nil, as a failure of the turn.
func withFailure(result load.Result, err error) load.Result {
	if err != nil {
		result.Failed++
		result.FirstFailure = err
	}
	return result
}

func mapSlice[From, To any](list []From, read func(From) To) []To {
	values := make([]To, len(list))
	for i, one := range list {
		values[i] = read(one)
	}
	return values
}

func median[T float64 | ~int64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// medianRatio compares each turn with the one next to it in time, when the machine was equally fast.
func medianRatio(over, under []float64) float64 {
	ratios := make([]float64, len(over))
	for i := range ratios {
		ratios[i] = over[i] / under[i]
	}
	return median(ratios)
}

func printRatio(what string, ratio float64) {
	fmt.Printf("  => %s: %.2f\n", what, ratio)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
)

type checksCommand struct {
	load
	Rounds int           `default:"5"  help:"Turns for each system; the table gives medians."`
	Length time.Duration `default:"5s" help:"Of one turn."`
}

func (c *checksCommand) Run(ctx context.Context, b *bench) error {
	server, nodes, err := b.cluster(ctx, 1)
	if err != nil {
		return err
	}
	shard, err := b.shard(ctx, nodes[0])
	if err != nil {
		return err
	}
	// With a connection for each caller, none waits for the pool.
	direct := redis.NewClient(&redis.Options{Addr: server.Address(), PoolSize: c.Callers})
	defer func() { _ = direct.Close() }()
	library := redis_rate.NewLimiter(direct)
	systems := []struct {
		name    string
		limit   limiter
		results []result
	}{
		{name: "redis_rate", limit: func(ctx context.Context, player, target string) (bool, error) {
			answer, err := library.Allow(ctx, player+":"+target, redis_rate.Limit{Rate: 1, Burst: 1, Period: interval})
			return err == nil && answer.Allowed > 0, err
		}},
		{name: "shardwarden", limit: limiterOf(shard)},
	}
	for _, system := range systems {
		first, firstErr := system.limit(ctx, "probe", "crate")
		second, secondErr := system.limit(ctx, "probe", "crate")
		if !first || second {
			return errors.Join(fmt.Errorf("%s must accept a call and refuse its repeat", system.name), firstErr, secondErr)
		}
	}
	for round := range c.Rounds {
		for i := range systems {
			found, err := c.press(ctx, systems[i].limit, c.Length)
			if err != nil {
				return fmt.Errorf("%s: %w", systems[i].name, err)
			}
			fmt.Printf("round %d  %-12s %8.0f checks/s\n", round+1, systems[i].name, found.perSecond)
			systems[i].results = append(systems[i].results, found)
		}
	}

	fmt.Printf("\n%-12s %10s %7s %9s %9s %9s\n", "SYSTEM", "CHECKS/S", "RATIO", "P50", "P99", "ACCEPTED")
	baseline := medianResult(systems[0].results)
	for _, system := range systems {
		m := medianResult(system.results)
		fmt.Printf("%-12s %10.0f %6.2fx %9v %9v %8.1f%%\n", system.name, m.perSecond, m.perSecond/baseline.perSecond,
			m.p50.Round(time.Microsecond), m.p99.Round(time.Microsecond), 100*m.acceptedShare)
	}
	return nil
}

func medianResult(results []result) result {
	var rates, shares []float64
	var p50s, p99s []time.Duration
	for _, r := range results {
		rates, shares, p50s, p99s = append(rates, r.perSecond), append(shares, r.acceptedShare), append(p50s, r.p50), append(p99s, r.p99)
	}
	return result{median(rates), median(shares), median(p50s), median(p99s)}
}

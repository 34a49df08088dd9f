package main

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// redisUse is what Redis does in a second. Commands include those inside scripts.
type redisUse struct {
	commands, coreShare float64
}

// sampleRedis returns the medians of some samples.
func (s *site) sampleRedis(ctx context.Context, samples int, length time.Duration) (redisUse, error) {
	var commands, coreShares []float64
	for range samples {
		started := time.Now()
		commandsBefore, cpuBefore, beforeErr := s.redisTotals(ctx)
		select {
		case <-time.After(length):
		case <-ctx.Done():
		}
		commandsAfter, cpuAfter, afterErr := s.redisTotals(ctx)
		if beforeErr != nil || afterErr != nil {
			return redisUse{}, errors.Join(beforeErr, afterErr)
		}
		seconds := time.Since(started).Seconds()
		commands = append(commands, (commandsAfter-commandsBefore)/seconds)
		coreShares = append(coreShares, (cpuAfter-cpuBefore)/seconds)
	}
	return redisUse{median(commands), median(coreShares)}, nil
}

// redisTotals counts from the start of Redis.
func (s *site) redisTotals(ctx context.Context) (commands, cpuSeconds float64, _ error) {
	info, err := s.store.InfoMap(ctx).Result()
	if err != nil {
		return 0, 0, err
	}
	number := func(section, name string) float64 {
		value, parseErr := strconv.ParseFloat(strings.TrimSpace(info[section][name]), 64)
		err = errors.Join(err, parseErr)
		return value
	}
	commands = number("Stats", "total_commands_processed")
	cpuSeconds = number("CPU", "used_cpu_sys") + number("CPU", "used_cpu_user")
	return commands, cpuSeconds, err
}

// cpuTotals are seconds of CPU since each process began. The clients are this process.
type cpuTotals struct {
	redis, node, clients float64
}

func (s *site) cpuSeconds(ctx context.Context) (cpuTotals, error) {
	_, redis, redisErr := s.redisTotals(ctx)
	node, nodeErr := s.metric(ctx, 0, "process_cpu_seconds_total")
	var own syscall.Rusage
	ownErr := syscall.Getrusage(syscall.RUSAGE_SELF, &own)
	clients := time.Duration(own.Utime.Nano() + own.Stime.Nano()).Seconds()
	return cpuTotals{redis, node, clients}, errors.Join(redisErr, nodeErr, ownErr)
}

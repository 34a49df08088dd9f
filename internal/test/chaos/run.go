// Package chaos starts real nodes, Redis and NATS on loopback, keeps simulated shards
// busy against them, and injects faults two at a time, in an order that a seed decides.
// Package history judges what it records.
//
// A run has three parts:
//
//   - The environment is the processes, and the proxies on every link between them.
//   - The workload is many goroutines that play shards and players. They record each
//     operation in the history, under one mutex. Their random choices are not seeded.
//   - Each fault has a goroutine that injects it, undoes it, and waits for the recovery.
//     It has a seeded generator of its own, and the parts of the environment that its kind
//     names. Only it may start, stop or replace those.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
)

// Config describes a run.
type Config struct {
	// Binary is the shardwarden command. Dir receives the data folders and logs.
	Binary, Dir string
	// Self is the program to run as a game server. It must call gameserver.RunIfAsked first.
	Self string
	Seed uint64
	// The run ends after Faults faults or after Limit, whichever comes first.
	Faults int
	Limit  time.Duration
	// Kinds, if set, are the only kinds of fault to use.
	Kinds []string
	// OneAtATime keeps faults from overlapping.
	OneAtATime bool
	// OnFault is called for each fault once the cluster has recovered from it, one call at a time.
	OnFault func(history.Fault)
	// OnSkip is called for each kind that this system cannot inject.
	OnSkip func(kind string, why error)
}

func (c *Config) maxAtOnce() int {
	if c.OneAtATime {
		return 1
	}
	return 2
}

// A recorder collects the history of a run in progress, and is its clock.
type recorder struct {
	started time.Time
	mu      sync.Mutex
	history history.History
}

func (r *recorder) now() time.Duration { return time.Since(r.started) }

func (r *recorder) since(start time.Duration) history.Span {
	return history.Span{Start: start, End: r.now()}
}

func record[T any](r *recorder, list *[]T, item T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, item)
}

// Run carries out a run. It returns the history even with an error, such as a cluster
// that did not recover. It leaves no process running.
func Run(ctx context.Context, config Config) (*history.History, error) {
	r := &recorder{history: history.History{
		Interval: interval, RetryAfter: min(storeTimeout, nodeTimeout), ClientTimeout: clientTimeout, StoreTimeout: storeTimeout,
		ShardTimeout: shardTimeout, HandoverWait: handoverWait, Rules: stayRules(),
	}}
	e := &environment{config: config, recorder: r}
	defer e.close()
	setUp, cancel := context.WithTimeout(ctx, faultTimeout)
	defer cancel()
	if err := e.start(setUp); err != nil {
		return &r.history, fmt.Errorf("could not start the cluster: %w", err)
	}
	kinds, err := e.usableKinds()
	if err != nil {
		return &r.history, err
	}
	r.started = time.Now()
	e.workload, err = startWorkload(setUp, e)
	if err != nil {
		return &r.history, fmt.Errorf("could not start the shards: %w", err)
	}
	if err := e.injectAll(ctx, newPlan(kinds, config.Seed, config.Faults)); err != nil {
		e.workload.abort()
		return &r.history, errors.Join(err, e.crashes())
	}
	windDown, cancel := context.WithTimeout(ctx, faultTimeout)
	defer cancel()
	e.workload.finish(windDown)
	err = e.recordEnd(windDown)
	e.workload.recordUsage(ctx)
	return &r.history, errors.Join(err, e.crashes())
}

// sleep waits for d. It returns false if ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

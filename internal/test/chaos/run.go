// Package chaos starts real nodes, Redis and NATS on loopback, keeps simulated shards
// busy against them, and injects faults one at a time, in an order that a seed decides.
// Package history judges what it records.
//
// A run has three parts:
//
//   - The environment is the processes, and the proxies on every link between them.
//   - The workload is many goroutines that play shards and players. They record each
//     operation in the history, under one mutex. Their random choices are not seeded.
//   - The goroutine that calls [Run] injects each fault, undoes it, and waits until the
//     cluster is healthy. Only this goroutine uses the seeded generators, so adding or
//     reordering a draw changes the faults of every seed.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
)

const (
	// faultTimeout bounds one fault, including the cluster's recovery from it.
	faultTimeout = 45 * time.Second
	// timeBetweenFaults lets the shards work undisturbed between faults.
	timeBetweenFaults = 300 * time.Millisecond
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
	// OnFault is called for each fault once the cluster has recovered from it.
	OnFault func(history.Fault)
	// OnSkip is called for each kind that this system cannot inject.
	OnSkip func(kind string, why error)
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
		Interval: interval, RetryAfter: min(storeTimeout, nodeTimeout), ClientTimeout: clientTimeout,
		ShardTimeout: shardTimeout, HandoverWait: handoverWait, Rules: stayRules(),
	}}
	e := &environment{config: config, recorder: r, random: rand.New(rand.NewPCG(config.Seed, 1))} //nolint:gosec // seeded on purpose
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
	if err := e.injectAll(ctx, kinds); err != nil {
		e.workload.abort()
		return &r.history, errors.Join(err, e.crashes())
	}
	windDown, cancel := context.WithTimeout(ctx, faultTimeout)
	defer cancel()
	e.workload.finish(windDown)
	return &r.history, errors.Join(e.recordEnd(windDown), e.crashes())
}

// injectAll goes through the kinds in shuffled rounds, so that each comes up equally often.
func (e *environment) injectAll(ctx context.Context, kinds []faultKind) error {
	shuffler := rand.New(rand.NewPCG(e.config.Seed, 0)) //nolint:gosec // seeded on purpose
	var round []faultKind
	for count := 0; count < e.config.Faults && e.now() < e.config.Limit; count++ {
		if len(round) == 0 {
			round = slices.Clone(kinds)
			shuffler.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		}
		if !sleep(ctx, timeBetweenFaults) {
			return ctx.Err()
		}
		if err := e.inject(ctx, round[0]); err != nil {
			return fmt.Errorf("fault %d, %s: %w", count+1, round[0].name, err)
		}
		round = round[1:]
	}
	return nil
}

func (e *environment) inject(ctx context.Context, kind faultKind) error {
	ctx, cancel := context.WithTimeout(ctx, faultTimeout)
	defer cancel()
	fault, err := e.newFault(ctx, kind.name)
	if err != nil {
		return err
	}
	err = kind.inject(ctx, fault)
	if err == nil {
		err = e.awaitRecovery(ctx)
	}
	fault.End = e.now()
	record(e.recorder, &e.history.Faults, fault.Fault)
	if err == nil {
		e.config.OnFault(fault.Fault)
	}
	return err
}

func (e *environment) awaitRecovery(ctx context.Context) error {
	if err := e.awaitHealthy(ctx); err != nil {
		return fmt.Errorf("the cluster did not recover: %w", err)
	}
	return nil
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

// Package chaos starts real nodes and a real Redis on loopback, keeps simulated
// shards busy against them, and injects faults one at a time, in an order that a
// seed decides. Package history judges what it records.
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
	// faultLimit bounds one fault, with the cluster's recovery from it.
	faultLimit = 45 * time.Second
	// calmTime lets the shards work undisturbed between faults.
	calmTime = 300 * time.Millisecond
)

// Config describes a run.
type Config struct {
	// Binary is the shardwarden command. Dir takes the data folders and logs.
	Binary, Dir string
	// Self is a program that calls [gameserver.RunIfAsked] first.
	Self string
	Seed uint64
	// The run ends after Faults faults or after Limit, whichever comes first.
	Faults int
	Limit  time.Duration
	// Kinds, if set, are the only kinds of fault to use.
	Kinds []string
	// OnFault hears of each fault once the cluster has recovered from it.
	OnFault func(history.Fault)
	// OnSkip hears of each kind that this system cannot inject.
	OnSkip func(kind string, why error)
}

// A recorder is the history of a run in progress.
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

// Run returns the history, also beside an error, such as a cluster that did not
// recover. It leaves no process running.
func Run(ctx context.Context, config Config) (*history.History, error) {
	r := &recorder{history: history.History{
		Interval: interval, RetryAfter: min(storeTimeout, nodeTimeout), ClientTimeout: clientTimeout,
		ShardTimeout: shardTimeout, HandoverWait: handoverWait, Rules: combatRules(),
	}}
	w := &world{config: config, recorder: r, random: rand.New(rand.NewPCG(config.Seed, 1))} //nolint:gosec // seeded on purpose
	defer w.close()
	setUp, cancel := context.WithTimeout(ctx, faultLimit)
	defer cancel()
	if err := w.build(setUp); err != nil {
		return &r.history, fmt.Errorf("could not start the cluster: %w", err)
	}
	kinds, err := w.usableKinds()
	if err != nil {
		return &r.history, err
	}
	r.started = time.Now()
	if w.shards, err = startShards(setUp, w); err != nil {
		return &r.history, fmt.Errorf("could not start the shards: %w", err)
	}
	if err = w.injectAll(ctx, kinds); err != nil {
		w.shards.abandon()
		return &r.history, errors.Join(err, w.crashes())
	}
	windDown, cancel := context.WithTimeout(ctx, faultLimit)
	defer cancel()
	w.shards.finish(windDown)
	return &r.history, errors.Join(w.recordEnd(windDown), w.crashes())
}

// injectAll deals the kinds like cards, so that each comes up equally often.
func (w *world) injectAll(ctx context.Context, kinds []kind) error {
	dealer := rand.New(rand.NewPCG(w.config.Seed, 0)) //nolint:gosec // as above
	var deck []kind
	for count := 0; count < w.config.Faults && w.now() < w.config.Limit; count++ {
		if len(deck) == 0 {
			deck = slices.Clone(kinds)
			dealer.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		if !pause(ctx, calmTime) {
			return ctx.Err()
		}
		if err := w.inject(ctx, deck[0]); err != nil {
			return fmt.Errorf("fault %d, %s: %w", count+1, deck[0].name, err)
		}
		deck = deck[1:]
	}
	return nil
}

func (w *world) inject(ctx context.Context, kind kind) error {
	ctx, cancel := context.WithTimeout(ctx, faultLimit)
	defer cancel()
	scene, err := w.newScene(ctx, kind.name)
	if err != nil {
		return err
	}
	if err = kind.inject(ctx, scene); err == nil {
		if err = w.settle(ctx); err != nil {
			err = fmt.Errorf("the cluster did not recover: %w", err)
		}
	}
	scene.End = w.now()
	record(w.recorder, &w.history.Faults, scene.Fault)
	if err == nil {
		w.config.OnFault(scene.Fault)
	}
	return err
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

package ratestore

import (
	"context"
	"fmt"
	"time"
)

// Config tunes a [Limiter].
type Config struct {
	// Timeout bounds a caller's wait for the store. The default is one second.
	Timeout time.Duration
	// OnBatch, if set, hears of every round trip.
	OnBatch func(attempts int, took time.Duration)
}

// Limiter is the way to a [Store] for many concurrent callers.
type Limiter struct {
	store    Store
	config   Config
	floods   floods
	timedOut error
	lanes    [maxLanes]lane
}

// NewLimiter returns a Limiter. It runs goroutines only while it has work.
func NewLimiter(store Store, config Config) *Limiter {
	if config.Timeout <= 0 {
		config.Timeout = time.Second
	}
	return &Limiter{store: store, config: config, timedOut: fmt.Errorf("no answer within %v", config.Timeout)}
}

// Check judges one shard's attempts, in order, and returns a result for each. It
// returns within the timeout, or when ctx ends. It may write to attempts, and
// read them after it has returned.
//
// Time in which this process stood still is not the store's fault, so the attempts
// that fail then get one more try.
func (l *Limiter) Check(ctx context.Context, attempts []Attempt) []Result {
	results, stoodStill := l.try(ctx, attempts)
	if !stoodStill {
		return results
	}
	var again []Attempt
	var positions []int
	for i := range results {
		if results[i].Outcome == Failed {
			again, positions = append(again, attempts[i]), append(positions, i)
		}
	}
	second, _ := l.try(ctx, again)
	for n, i := range positions {
		results[i] = second[n]
	}
	return results
}

func (l *Limiter) try(ctx context.Context, attempts []Attempt) (results []Result, stoodStill bool) {
	results = make([]Result, len(attempts))
	asked := time.Now()
	l.floods.refuse(asked, attempts, results)
	requests := l.byLane(attempts, results)
	if requests == [maxLanes]*request{} {
		return results, false
	}
	deadline := asked.Add(l.config.Timeout)
	for lane, request := range requests {
		if request != nil {
			request.deadline, request.done = deadline, make(chan struct{})
			l.enqueue(&l.lanes[lane], request)
		}
	}
	// A short wait that ends far too late shows that the process was frozen.
	early, cancelEarly := context.WithDeadline(ctx, asked.Add(l.config.Timeout/4))
	defer cancelEarly()
	for _, request := range requests {
		if request != nil {
			request.wait(early)
		}
	}
	stoodStill = time.Since(asked) > l.config.Timeout*3/4
	if early.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, deadline, l.timedOut)
		defer cancel()
	}
	for _, request := range requests {
		if request == nil {
			continue
		}
		answered := request.wait(ctx)
		l.floods.learn(asked, request.attempts[:answered], request.results[:answered])
		if request.positions == nil && answered == len(attempts) {
			break
		}
		if request.positions == nil { // it may yet write to results
			results = make([]Result, len(attempts))
		}
		for n := range request.attempts {
			if n < answered {
				results[request.position(n)] = request.results[n]
			} else {
				results[request.position(n)].Err = context.Cause(ctx)
			}
		}
	}
	return results, stoodStill
}

// byLane makes requests of the attempts that have no result yet.
func (l *Limiter) byLane(attempts []Attempt, results []Result) (requests [maxLanes]*request) {
	var counts [maxLanes]int
	lanes := make([]uint8, len(attempts))
	for i := range attempts {
		if results[i].Outcome == Failed {
			if attempts[i].CallID == "" {
				attempts[i].Opener() // chosen now, so that a second try has the same
			}
			lanes[i] = uint8(l.store.Lane(&attempts[i]) % maxLanes) //nolint:gosec // small
			counts[lanes[i]]++
		}
	}
	for lane, count := range counts {
		switch count {
		case 0:
		case len(attempts):
			requests[lane] = &request{attempts: attempts, results: results}
			return requests
		default:
			requests[lane] = &request{attempts: make([]Attempt, 0, count), positions: make([]int, 0, count), results: make([]Result, count)}
		}
	}
	for i, lane := range lanes {
		if r := requests[lane]; results[i].Outcome == Failed {
			r.attempts, r.positions = append(r.attempts, attempts[i]), append(r.positions, i)
		}
	}
	return requests
}

// Forget drops what is remembered of an identity's floods.
func (l *Limiter) Forget(identity string) { l.floods.forget(identity) }

// ForgetAll drops what is remembered of all floods.
func (l *Limiter) ForgetAll() { l.floods.forgetAll() }

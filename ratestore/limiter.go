package ratestore

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync/atomic"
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

	// A call without an id gets one, so that a script that runs twice after a
	// lost reply does not refuse its own call. No UTF-8 text starts like these.
	idPrefix string
	idCount  atomic.Uint64

	lanes [maxLanes]lane
}

// NewLimiter returns a Limiter. It runs goroutines only while it has work.
func NewLimiter(store Store, config Config) *Limiter {
	if config.Timeout <= 0 {
		config.Timeout = time.Second
	}
	return &Limiter{
		store: store, config: config, idPrefix: "\xff" + rand.Text()[:10],
		timedOut: fmt.Errorf("no answer within %v", config.Timeout),
	}
}

// Check judges attempts, in order, and returns a result for each. It may write
// to attempts. It returns within the timeout, or when ctx ends.
func (l *Limiter) Check(ctx context.Context, attempts []Attempt) []Result {
	results := make([]Result, len(attempts))
	asked := time.Now()
	l.floods.refuse(asked, attempts, results)
	requests := l.submit(asked, attempts, results)
	if len(requests) == 0 {
		return results
	}
	ctx, cancel := context.WithDeadlineCause(ctx, asked.Add(l.config.Timeout), l.timedOut)
	defer cancel()
	for _, request := range requests {
		if !request.wait(ctx) {
			for _, i := range request.positions {
				results[i].Err = context.Cause(ctx)
			}
			continue
		}
		for n, i := range request.positions {
			results[i] = request.results[n]
		}
		l.floods.learn(asked, request.attempts, request.results)
	}
	return results
}

// submit queues the attempts that have no result yet, as one request a lane.
func (l *Limiter) submit(now time.Time, attempts []Attempt, results []Result) []*request {
	var byLane [maxLanes]*request
	var requests []*request
	for i := range attempts {
		attempt := &attempts[i]
		if results[i].Outcome != Failed {
			continue
		}
		if attempt.CallID == "" {
			attempt.CallID = l.idPrefix + strconv.FormatUint(l.idCount.Add(1), 36)
		}
		lane := l.store.Lane(attempt) % maxLanes
		if byLane[lane] == nil {
			byLane[lane] = newRequest(lane, now.Add(l.config.Timeout), (len(attempts)-i)>>len(requests))
			requests = append(requests, byLane[lane])
		}
		byLane[lane].add(i, attempt)
	}
	for _, request := range requests {
		l.enqueue(request)
	}
	return requests
}

// Forget drops what is remembered of an identity's floods.
func (l *Limiter) Forget(identity string) { l.floods.forget(identity) }

// ForgetAll drops what is remembered of all floods.
func (l *Limiter) ForgetAll() { l.floods.forgetAll() }

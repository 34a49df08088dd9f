package ratestore

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// A request is one caller's attempts for one lane. A caller that gives up leaves
// it behind in the queue, with its slices.
type request struct {
	deadline time.Time
	attempts []Attempt
	// positions are those of attempts in the caller's list, or nil for the whole list.
	positions []int
	results   []Result
	sent      int // guarded by the lane
	answered  atomic.Int64
	done      chan struct{}
}

func (r *request) shard() string { return r.attempts[0].Shard }

func (r *request) position(n int) int {
	if r.positions == nil {
		return n
	}
	return r.positions[n]
}

func (r *request) answerUpTo(count int) {
	if r.answered.Store(int64(count)); count == len(r.attempts) {
		close(r.done)
	}
}

// wait returns how many results have come when all have, or ctx ends. Those count
// even then: a slow lane or piece must not void the rest.
func (r *request) wait(ctx context.Context) (answered int) {
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	return int(r.answered.Load())
}

func (l *Limiter) enqueue(lane *lane, r *request) {
	switch start, err := lane.add(r); {
	case err != nil:
		for i := range r.results {
			r.results[i].Err = err
		}
		r.answerUpTo(len(r.results))
	case start:
		go func() {
			growStack(0)
			for batch := lane.next(nil); len(batch) > 0; batch = lane.next(batch) {
				l.send(batch)
			}
		}()
	}
}

// growStack makes room for a round trip at once, while there is little to copy.
// Growing by steps, deep inside the store's client, cost a node 5% of its time.
//
//go:noinline
func growStack(at int) byte {
	var room [10 << 10]byte
	return room[at]
}

// send makes one round trip.
func (l *Limiter) send(batch []piece) {
	first := batch[0]
	attempts, results, deadline := first.attempts[first.from:first.to], first.results[first.from:first.to], first.deadline
	if len(batch) > 1 {
		attempts = slices.Clip(attempts)
		for _, p := range batch[1:] {
			if attempts = append(attempts, p.attempts[p.from:p.to]...); p.deadline.After(deadline) {
				deadline = p.deadline
			}
		}
		results = make([]Result, len(attempts))
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	started := time.Now()
	l.store.Open(ctx, attempts, results)
	if l.config.OnBatch != nil {
		l.config.OnBatch(len(attempts), time.Since(started))
	}
	for _, p := range batch {
		results = results[copy(p.results[p.from:p.to], results):]
		p.answerUpTo(p.to)
	}
}

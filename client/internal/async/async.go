// Package async has the small tools with which the client's goroutines wait for each
// other. All are safe for concurrent use, and a wait that takes a context ends with it.
// [Group.Stop] takes none: it waits until the tasks have returned.
package async

import (
	"context"
	"sync"
	"time"
)

// Sleep waits for d. It returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Poll asks done at that interval, until it returns true or ctx ends.
func Poll(ctx context.Context, interval time.Duration, done func() bool) {
	for !done() {
		if !Sleep(ctx, interval) {
			return
		}
	}
}

// A Signal wakes one waiting goroutine, or else the next one that waits. Notifications
// that nobody has received yet count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been notified.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait waits for a notification. It returns false if ctx ends first.
func (s Signal) Wait(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

// WaitUntil asks done at once and after each notification, until it returns true. It
// returns false if ctx ends first.
func (s Signal) WaitUntil(ctx context.Context, done func() bool) bool {
	for !done() {
		if !s.Wait(ctx) {
			return false
		}
	}
	return true
}

// A Queue is first in, first out, and never blocks. Its user must bound it. The zero
// value is empty.
type Queue[T any] struct {
	mu    sync.Mutex
	items []T
}

// Push adds items at the end.
func (q *Queue[T]) Push(items ...T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, items...)
}

// Pop removes the oldest item. ok is false if there is none.
func (q *Queue[T]) Pop() (item T, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) == 0 {
		q.items = nil // frees the array
		return item, false
	}
	item = q.items[0]
	clear(q.items[:1])
	q.items = q.items[1:]
	return item, true
}

// Len returns the number of items.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items)
}

// A Group runs goroutines under one context. Unlike with a [sync.WaitGroup], tasks may
// be started while it is being stopped.
type Group struct {
	ctx    context.Context //nolint:containedctx // the group's lifetime
	cancel context.CancelFunc

	mu      sync.Mutex
	running sync.WaitGroup
}

// NewGroup returns a Group whose context ends with parent, or at Stop.
func NewGroup(parent context.Context) *Group {
	g := &Group{}
	g.ctx, g.cancel = context.WithCancel(parent)
	return g
}

// Context returns the context that tasks get.
func (g *Group) Context() context.Context { return g.ctx }

// Go runs task in a new goroutine. After Stop it runs task on the caller's goroutine,
// with a context that has ended.
func (g *Group) Go(task func(context.Context)) {
	g.mu.Lock()
	stopped := g.ctx.Err() != nil
	if !stopped {
		g.running.Go(func() { task(g.ctx) })
	}
	g.mu.Unlock()
	if stopped {
		task(g.ctx)
	}
}

// Stop cancels the tasks' context, and waits for them.
func (g *Group) Stop() {
	g.mu.Lock()
	g.cancel()
	g.mu.Unlock()
	g.running.Wait()
}

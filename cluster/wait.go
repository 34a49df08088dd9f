package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// pause reports whether ctx is still live after d.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// A signal wakes everyone who waits for the next change.
type signal struct {
	mu   sync.Mutex
	next chan struct{}
}

func (s *signal) wait() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// maxAwaited bounds the goroutines that wait for Raft.
const maxAwaited = 1024

// await starts a Raft operation and waits for it, but not beyond ctx: both the
// start and a future's Error can block for ever.
func await[F raft.Future](ctx context.Context, n *Node, start func(*raft.Raft) F) (future F, err error) {
	select {
	case n.awaited <- struct{}{}:
	default:
		return future, errorf(undelivered, "too many writes are waiting")
	}
	done := make(chan F, 1)
	go func() {
		started := start(n.raft.Load())
		_ = started.Error() // waits; the caller reads it again
		<-n.awaited
		done <- started
	}()
	select {
	case future = <-done:
		err = future.Error()
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	switch {
	case err == nil:
		return future, nil
	case errors.Is(err, raft.ErrNotLeader), errors.Is(err, raft.ErrLeadershipTransferInProgress), errors.Is(err, raft.ErrEnqueueTimeout):
		return future, errNotLeader
	default:
		return future, errorf(Unavailable, "the write may or may not have taken effect: %v", err)
	}
}

// each runs work on all items at once, and returns the results in order.
func each[T, R any](items []T, work func(T) R) []R {
	results := make([]R, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { results[i] = work(item) })
	}
	running.Wait()
	return results
}

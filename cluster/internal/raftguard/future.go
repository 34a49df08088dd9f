package raftguard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

const (
	maxAwaited = 1024
	// enqueueTimeout is how long an operation waits for Raft's main loop to take it.
	enqueueTimeout = 5 * time.Second
)

// An operation that fails with one of these has had no effect. After any other
// error, its outcome is unknown.
var (
	ErrNotLeader = errors.New("this node does not lead")
	ErrBusy      = errors.New("too many writes are waiting")
)

// await starts an operation and waits for it, but not beyond ctx. In the library,
// both the call that starts an operation and its future's Error can block for ever.
func await[F raft.Future](ctx context.Context, r *Raft, start func() F) (future F, err error) {
	if !r.awaited.TryAcquire(1) {
		return future, ErrBusy
	}
	done := make(chan F, 1)
	go func() {
		started := start()
		_ = started.Error() // only to wait: it is read again below
		r.awaited.Release(1)
		done <- started
	}()
	select {
	case future = <-done:
		err = future.Error()
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) || errors.Is(err, raft.ErrEnqueueTimeout) {
		return future, ErrNotLeader
	}
	if err != nil {
		return future, fmt.Errorf("the write may or may not have taken effect: %w", err)
	}
	return future, nil
}

// Apply commits a command, and returns what the FSM answered.
func (r *Raft) Apply(ctx context.Context, command []byte) (any, error) {
	future, err := await(ctx, r, func() raft.ApplyFuture { return r.Raft.Apply(command, enqueueTimeout) })
	if err != nil {
		return nil, err
	}
	return future.Response(), nil
}

// AddNonvoter adds a server that follows the log, and has no vote.
func (r *Raft) AddNonvoter(ctx context.Context, id string) error {
	_, err := await(ctx, r, func() raft.Future {
		return r.Raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout)
	})
	return err
}

// AddVoter gives a server the vote at once, even if it has not caught up.
func (r *Raft) AddVoter(ctx context.Context, id string) error {
	_, err := await(ctx, r, func() raft.Future {
		return r.Raft.AddVoter(raft.ServerID(id), raft.ServerAddress(id), 0, enqueueTimeout)
	})
	return err
}

// DemoteVoter takes the vote from a server, which goes on following the log.
func (r *Raft) DemoteVoter(ctx context.Context, id string) error {
	_, err := await(ctx, r, func() raft.Future { return r.Raft.DemoteVoter(raft.ServerID(id), 0, enqueueTimeout) })
	return err
}

// RemoveServer takes a server out of the configuration.
func (r *Raft) RemoveServer(ctx context.Context, id string) error {
	_, err := await(ctx, r, func() raft.Future { return r.Raft.RemoveServer(raft.ServerID(id), 0, enqueueTimeout) })
	return err
}

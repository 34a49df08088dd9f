package raftguard

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/time/rate"

	"github.com/shardwarden/shardwarden/cluster/internal/wait"
)

const (
	// maxTrimmableBytes of old entries make a snapshot due, however few they are.
	maxTrimmableBytes = 7 << 20
	// trailingBytes of the newest entries stay, for a follower that is slightly behind.
	trailingBytes   = 1 << 20
	compactInterval = 500 * time.Millisecond
)

// compactByBytes bounds the size of the log. The library only counts entries, of which
// each may hold a manifest or a backup.
func (r *Raft) compactByBytes(logger *slog.Logger) {
	sometimes := rate.Sometimes{Interval: time.Minute}
	for wait.Sleep(r.ctx, compactInterval) {
		err := r.trim(r.ctx)
		if err == nil {
			err = r.store.Shrink()
		}
		if err != nil && r.ctx.Err() == nil {
			sometimes.Do(func() { logger.Warn("could not compact the log; trying again", "because", err) })
		}
	}
}

func (r *Raft) trim(ctx context.Context) error {
	last, size, err := r.store.Trimmable(r.fsm.State().Index, trailingBytes)
	if err != nil || size < maxTrimmableBytes {
		return err
	}
	// The FSM has applied last, so any snapshot from here on covers it.
	_, err = await(ctx, r, r.Snapshot)
	if err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return err
	}
	r.store.coveredBySnapshot(last)
	return r.store.DeleteRange(0, last)
}

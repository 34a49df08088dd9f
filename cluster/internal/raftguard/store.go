package raftguard

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/cluster/internal/storage"
	"github.com/shardwarden/shardwarden/cluster/internal/wait"
)

const (
	// stallTimeouts is how many election timeouts one write may take.
	stallTimeouts   = 10
	writeRetryDelay = 100 * time.Millisecond
)

// A store is the log as Raft sees it. The library panics when some writes fail, so
// the store repeats a write until it works. A full disk then looks like a hung one,
// and the node goes on answering checks through both.
type store struct {
	storage.Log

	ctx        context.Context //nolint:containedctx // the node's lifetime
	dir        string
	stallAfter time.Duration
	halt       func(error)
	logger     *slog.Logger

	writing sync.Mutex
	// stallsAt is when the write under way counts as stalled. It is nil between writes.
	stallsAt atomic.Pointer[time.Time]
	// failure is the error of the write that is being repeated, or nil.
	failure atomic.Pointer[error]
	// snapshotIndex is an index that a snapshot covers, and at least that of the last entry
	// that this package has deleted.
	snapshotIndex atomic.Uint64
	// started is set by the first write, which raft.NewRaft makes.
	started atomic.Bool
}

func newStore(ctx context.Context, config Config) *store {
	s := &store{
		Log:        config.Folder.Log,
		ctx:        ctx,
		dir:        config.Folder.Dir,
		stallAfter: stallTimeouts * config.Raft.ElectionTimeout,
		halt:       config.Halt,
		logger:     config.Logger,
	}
	s.snapshotIndex.Store(config.Folder.SnapshotIndex)
	return s
}

// DiskStalled reports whether a write has failed and is being repeated, or has taken
// ten election timeouts. Meanwhile the node sends nothing to other Raft nodes.
func (r *Raft) DiskStalled() bool { return r.store.stalled() }

// Writing reports whether a write to the data folder is under way, however briefly.
func (r *Raft) Writing() bool { return r.store.stallsAt.Load() != nil }

// DiskError says why the disk is stalled, or returns nil.
func (r *Raft) DiskError() error {
	if !r.DiskStalled() {
		return nil
	}
	if failure := r.store.failure.Load(); failure != nil {
		return *failure
	}
	return fmt.Errorf("a write has taken over %v", r.store.stallAfter)
}

func (s *store) coveredBySnapshot(index uint64) {
	for {
		known := s.snapshotIndex.Load()
		if index <= known || s.snapshotIndex.CompareAndSwap(known, index) {
			return
		}
	}
}

func (s *store) stalled() bool {
	at := s.stallsAt.Load()
	return at != nil && time.Now().After(*at)
}

// write repeats attempt until it succeeds. It fails only when the node stops.
func (s *store) write(attempt func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.stallsAt.Store(new(time.Now().Add(s.stallAfter)))
	defer s.failure.Store(nil)
	defer s.stallsAt.Store(nil)
	err := attempt()
	if err != nil {
		s.logger.Error("cannot write to the data folder; checks go on, and the other nodes take over", "folder", s.dir, "because", err)
		s.failure.Store(new(err))
		s.stallsAt.Store(new(time.Time{})) // stalled from this moment
	}
	for err != nil && wait.Sleep(s.ctx, writeRetryDelay) {
		err = attempt()
	}
	if err == nil && s.stalled() {
		s.logger.Warn("the data folder was stalled, and takes writes again", "folder", s.dir)
	}
	return err
}

// writeStable writes a term or a vote. Raft must not go on as if it were stored, and
// panics if told that it is not. So if the node stops first, Raft's goroutine just exits.
func (s *store) writeStable(attempt func() error) error {
	wasStarted := s.started.Swap(true)
	if !wasStarted {
		// A folder that cannot be written at all fails the start.
		err := attempt()
		if err != nil {
			s.halt(fmt.Errorf("cannot write to data folder %s: %w", s.dir, err))
		}
		return err
	}
	if err := s.write(attempt); err != nil {
		runtime.Goexit()
	}
	return nil
}

func (s *store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *store) StoreLogs(entries []*raft.Log) error {
	return s.write(func() error { return s.Log.StoreLogs(entries) })
}

func (s *store) DeleteRange(first, last uint64) error {
	return s.write(func() error { return s.Log.DeleteRange(first, last) })
}

func (s *store) Set(key, value []byte) error {
	return s.writeStable(func() error { return s.Log.Set(key, value) })
}

func (s *store) SetUint64(key []byte, value uint64) error {
	return s.writeStable(func() error { return s.Log.SetUint64(key, value) })
}

// LastIndex is at least the snapshot's index once Raft runs. The library subtracts that
// index from this one, so with an empty log it would always find a new snapshot due.
func (s *store) LastIndex() (uint64, error) {
	last, err := s.Log.LastIndex()
	if s.started.Load() {
		last = max(last, s.snapshotIndex.Load())
	}
	return last, err
}

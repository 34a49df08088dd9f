package storage

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const (
	snapshotsDir = "snapshots"
	// unfinishedSuffix is what the library appends to a snapshot's folder while it writes it.
	unfinishedSuffix = ".tmp"
	// failureLifetime is longer than Raft waits before it tries a snapshot again.
	failureLifetime = 15 * time.Second
)

// SnapshotStore is the library's store of snapshots, with a checksum for each meta.json.
// It also removes what a failed snapshot leaves behind, which on a full disk would take
// up any room that is freed.
type SnapshotStore struct {
	*raft.FileSnapshotStore
	dir string
	log *boltLog

	mu sync.Mutex
	// underWay counts the snapshots that are being written. Raft may take one and be sent another.
	underWay int

	failure atomic.Pointer[snapshotFailure]
}

type snapshotFailure struct {
	cause error
	at    time.Time
}

// Failure returns why the latest snapshot could not be written, or nil. It forgets a
// failure that Raft has not repeated, since that snapshot is then no longer needed.
func (s *SnapshotStore) Failure() error {
	failure := s.failure.Load()
	if failure == nil || time.Since(failure.at) > failureLifetime {
		return nil
	}
	return failure.cause
}

// Open checks the snapshot's meta.json each time, so that damage is not sent to another node.
func (s *SnapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, content, err := s.FileSnapshotStore.Open(id)
	if err != nil {
		return nil, nil, err
	}
	if err := s.checkMeta(meta); err != nil {
		return nil, nil, errors.Join(err, content.Close())
	}
	return meta, content, nil
}

// Create implements [raft.SnapshotStore].
func (s *SnapshotStore) Create(
	version raft.SnapshotVersion, index, term uint64, configuration raft.Configuration, configurationIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	s.mu.Lock()
	s.underWay++
	s.mu.Unlock()
	sink, err := s.FileSnapshotStore.Create(version, index, term, configuration, configurationIndex, transport)
	if err != nil {
		return nil, s.finish(err)
	}
	meta := raft.SnapshotMeta{Version: version, Index: index, Term: term, Configuration: configuration, ConfigurationIndex: configurationIndex}
	return &snapshotSink{SnapshotSink: sink, store: s, meta: meta}, nil
}

// finish ends one call of Create. diskErr is how writing the snapshot failed, or nil.
func (s *SnapshotStore) finish(diskErr error) error {
	if diskErr != nil {
		s.failure.Store(&snapshotFailure{diskErr, time.Now()})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.underWay--
	if s.underWay > 0 {
		return diskErr
	}
	return errors.Join(diskErr, s.removeUnfinished())
}

func (s *SnapshotStore) removeUnfinished() error {
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), unfinishedSuffix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, entry.Name())))
		}
	}
	return err
}

// A snapshotSink is a snapshot that is being written. Raft may close or cancel it twice.
type snapshotSink struct {
	raft.SnapshotSink
	store *SnapshotStore
	meta  raft.SnapshotMeta

	writeErr error
	finished bool
}

func (s *snapshotSink) Write(data []byte) (int, error) {
	written, err := s.SnapshotSink.Write(data)
	if err != nil {
		s.writeErr = err
	}
	return written, err
}

func (s *snapshotSink) Cancel() error {
	if s.finished {
		return nil
	}
	s.finished = true
	_ = s.SnapshotSink.Cancel() // it fails only as a write does, and finish removes its files
	return s.store.finish(s.writeErr)
}

func (s *snapshotSink) Close() error {
	if s.finished {
		return nil
	}
	s.writeErr = s.store.writeChecksum(s.ID()+unfinishedSuffix, &s.meta)
	if s.writeErr != nil {
		return s.Cancel()
	}
	s.finished = true
	err := s.SnapshotSink.Close()
	if err == nil {
		err = s.store.log.recordSnapshot(s.meta.Index)
	}
	if err == nil {
		s.store.failure.Store(nil)
	}
	return s.store.finish(err)
}

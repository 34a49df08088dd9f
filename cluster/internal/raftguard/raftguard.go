// Package raftguard runs hashicorp/raft with the workarounds that it needs. It
// knows nothing of joining, removing or finding members: that is package cluster.
//
// [Raft] embeds the library's type, and adds safe forms of some methods. Do not call the
// library's VerifyLeader, AppliedIndex or leadership transfers: use [Raft.ReadIndex] and
// [Raft.TransferLeadership]. The comment on each workaround says what the library would do
// without it.
//
//	future.go      operations that never return
//	leader.go      reads on a new or deposed leader; leadership transfers
//	store.go       a full or hung disk
//	compact.go     a log of few entries and many bytes
//	transport.go   outgoing requests: pipelining, back-off, lost votes, shutdown
//	inbound.go     incoming requests: heartbeats, and the log around a snapshot
//	logger.go      routine events that are logged as errors
//
// The workarounds depend on the internals of one version of the library, which a
// test pins. "Guards around Raft" in docs/reliability.md has them in one table.
//
// A Raft is safe for concurrent use. Besides the library's goroutines, it runs one
// that filters incoming requests, one that compacts the log, and one for each operation
// that is awaited.
package raftguard

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"github.com/shardwarden/shardwarden/cluster/internal/storage"
	"github.com/shardwarden/shardwarden/fsm"
)

// Config describes one Raft node. A server's address in Raft is its id.
type Config struct {
	Raft *raft.Config
	// FSM already holds the newest snapshot of Folder.
	FSM    *fsm.FSM
	Folder *storage.Folder

	// Listener gives the connections of other nodes. Raft closes it.
	Listener net.Listener
	// Dial connects to the node with that id, within a timeout of its own.
	Dial func(id string) (net.Conn, error)

	// Diverged reports whether the FSM's state is known to be wrong.
	Diverged func() bool
	// Halt is called if the folder cannot be written at the start.
	Halt   func(error)
	Logger *slog.Logger
}

// Raft is a running Raft node.
type Raft struct {
	*raft.Raft

	ctx       context.Context //nolint:containedctx // the node's lifetime
	fsm       *fsm.FSM
	store     *store
	transport *transport
	tasks     sync.WaitGroup

	// awaited bounds the goroutines that wait for a future.
	awaited *semaphore.Weighted
	// barrierTerm is the last term in which a barrier of this node reached the FSM.
	barrierTerm atomic.Uint64
	// transferFailedAt is used only by TransferLeadership, whose calls do not overlap.
	transferFailedAt time.Time
}

// Start starts Raft. To stop it, end ctx and then call [Raft.Close].
func Start(ctx context.Context, config Config) (*Raft, error) {
	r := &Raft{ctx: ctx, fsm: config.FSM, awaited: semaphore.NewWeighted(maxAwaited)}
	r.store = newStore(ctx, config)
	r.transport = newTransport(ctx, config, r.store)
	err := storage.CatchPanic(func() (err error) {
		r.Raft, err = raft.NewRaft(config.Raft, config.FSM, r.store, r.store, config.Folder.Snapshots, r.transport)
		return err
	})
	if err != nil {
		return nil, errors.Join(config.Folder.Damaged(err), r.transport.Close())
	}
	r.transport.raft.Store(r)
	r.tasks.Go(r.transport.filterRequests)
	r.tasks.Go(func() { r.compactByBytes(config.Logger) })
	return r, nil
}

// Close waits until Raft has stopped. The context of [Start] must have ended.
func (r *Raft) Close() error {
	err := r.Shutdown().Error()
	r.tasks.Wait()
	return err
}

// Leadership is a term, and the id of its leader or "".
type Leadership struct {
	Leader string
	Term   uint64
}

// Leadership returns the current term and leader, as far as this node knows.
func (r *Raft) Leadership() Leadership {
	_, id := r.LeaderWithID()
	return Leadership{string(id), r.CurrentTerm()}
}

// Servers returns the latest configuration, which may not be committed yet.
func (r *Raft) Servers() []raft.Server {
	return r.GetConfiguration().Configuration().Servers
}

// Server looks id up in the latest configuration.
func (r *Raft) Server(id string) (raft.Server, bool) {
	for _, server := range r.Servers() {
		if string(server.ID) == id {
			return server, true
		}
	}
	return raft.Server{}, false
}

// Voters returns the ids of the servers that have a vote.
func (r *Raft) Voters() (ids []string) {
	for _, server := range r.Servers() {
		if server.Suffrage == raft.Voter {
			ids = append(ids, string(server.ID))
		}
	}
	return ids
}

// Quorum returns the smallest majority of that many voters.
func Quorum(voters int) int { return voters/2 + 1 }

// LastTerm returns the term of the last entry, which may be in a snapshot. The
// library gives it only as text.
func (r *Raft) LastTerm() (last uint64) {
	stats := r.Stats()
	for _, name := range []string{"last_log_term", "last_snapshot_term"} {
		term, _ := strconv.ParseUint(stats[name], 10, 64) // always a number
		last = max(last, term)
	}
	return last
}

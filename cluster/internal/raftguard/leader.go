package raftguard

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

// transferBackoff is how long no leadership transfer follows one that failed.
const transferBackoff = time.Second

// ErrTransferTooSoon means that [Raft.TransferLeadership] did not start a transfer.
var ErrTransferTooSoon = errors.New("a leadership transfer has just failed")

// Leading reports whether this node is the leader, has passed [Raft.Barrier] in this
// term, and can write. The library reports a leader as soon as it is elected, while
// its FSM still lacks the entries of earlier terms.
func (r *Raft) Leading() bool {
	return r.State() == raft.Leader && r.barrierTerm.Load() == r.CurrentTerm() && !r.DiskStalled()
}

// Barrier waits until the FSM has every entry of earlier terms. A new leader calls it.
func (r *Raft) Barrier(ctx context.Context) error {
	term := r.CurrentTerm()
	if _, err := await(ctx, r, func() raft.Future { return r.Raft.Barrier(enqueueTimeout) }); err != nil {
		return err
	}
	r.barrierTerm.Store(term)
	return nil
}

// A TermFunc asks the node with that id for its current term, within a timeout of its own.
type TermFunc func(ctx context.Context, id string) (uint64, error)

// ReadIndex returns an index that covers every write acknowledged before the call.
// It runs on the leader, and writes nothing to the log.
//
// A reader must wait for the FSM's own index to reach it. The library's
// AppliedIndex only says that an entry has been queued for the FSM.
func (r *Raft) ReadIndex(ctx context.Context, termOf TermFunc) (uint64, error) {
	term := r.barrierTerm.Load()
	if !r.Leading() {
		return 0, ErrNotLeader
	}
	index, err := r.lastCommittedForFSM()
	if err != nil {
		return 0, err
	}
	if !r.confirmTerm(ctx, term, termOf) {
		return 0, ErrNotLeader
	}
	return index, nil
}

// lastCommittedForFSM returns the commit index, less any no-op and barrier entries
// at the end. The FSM never sees those, so its index would not reach them.
func (r *Raft) lastCommittedForFSM() (uint64, error) {
	index := r.CommitIndex()
	for ; index > r.fsm.State().Index; index-- {
		var entry raft.Log
		err := r.store.GetLog(index, &entry)
		if errors.Is(err, raft.ErrLogNotFound) {
			return r.fsm.State().Index, nil // it was compacted, so it has been applied
		}
		if err != nil || entry.Type == raft.LogCommand || entry.Type == raft.LogConfiguration {
			return index, err
		}
	}
	return index, nil
}

// confirmTerm reports whether a quorum of voters has seen no later term. The library's
// VerifyLeader also counts servers that have no vote.
func (r *Raft) confirmTerm(ctx context.Context, term uint64, termOf TermFunc) bool {
	voters := r.Voters()
	answers := make(chan bool, len(voters))
	for _, id := range voters {
		go func() {
			// Not ctx: cancelling the request to a slower voter would close its connection.
			theirs, err := termOf(r.ctx, id)
			answers <- err == nil && theirs <= term
		}()
	}
	missing := Quorum(len(voters))
	for range voters {
		select {
		case confirmed := <-answers:
			if confirmed {
				missing--
			}
		case <-ctx.Done():
			return false
		}
		if missing == 0 {
			return true
		}
	}
	return false
}

// TransferLeadership makes the voter with that id the leader. The caller has just
// heard from it that it is alive and has caught up: left to itself, the library
// chooses by log position alone, and so may choose a node that has just died.
// Calls must not overlap.
//
// A second transfer, while the first is stuck behind replication to its target, can
// leave the library refusing writes for good (hashicorp/raft#696). So for a while
// after a failure, the error is [ErrTransferTooSoon].
func (r *Raft) TransferLeadership(ctx context.Context, id string) error {
	if time.Since(r.transferFailedAt) < transferBackoff {
		return ErrTransferTooSoon
	}
	_, err := await(ctx, r, func() raft.Future {
		return r.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(id))
	})
	if err != nil {
		r.transferFailedAt = time.Now()
	}
	return err
}

// Campaign starts an election at once and without a pre-vote. The library has no
// call for that, so this sends it the request with which a leader transfers leadership.
func (r *Raft) Campaign() {
	r.transport.deliver(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: rpcHeader}, RespChan: make(chan raft.RPCResponse, 1)})
}

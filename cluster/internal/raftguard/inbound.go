package raftguard

import "github.com/hashicorp/raft"

var rpcHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}

// SetHeartbeatHandler replaces the library's fast path for heartbeats. That one changes
// the term concurrently with the main loop, and can make replicas diverge (hashicorp/raft#695).
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(t.answerHeartbeat)
}

// answerHeartbeat answers the known leader without waiting for Raft's main loop. That
// may be in a slow fsync, which the leader would take for a lost quorum. It changes no
// state: the main loop gets the heartbeat too, and answers all other senders itself.
func (t *transport) answerHeartbeat(rpc raft.RPC) {
	request, _ := rpc.Command.(*raft.AppendEntriesRequest)
	r := t.raft.Load()
	if r == nil || r.Leadership() != (Leadership{string(request.ID), request.Term}) {
		t.deliver(rpc)
		return
	}
	rpc.Respond(&raft.AppendEntriesResponse{RPCHeader: rpcHeader, Term: request.Term, Success: true}, nil)
	select {
	case t.heartbeats <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
	default: // one is waiting already
	}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.requests }

// deliver hands a request to Raft's main loop.
func (t *transport) deliver(rpc raft.RPC) {
	select {
	case t.requests <- rpc:
	case <-t.ctx.Done():
	}
}

// filterRequests delivers requests from the network until the node stops, and corrects
// how the library treats the log around a snapshot. It keeps the entries from before
// an installed snapshot, and compares the leader's against them. A follower whose log
// had diverged would be sent the same snapshot for ever (hashicorp/raft#697).
func (t *transport) filterRequests() {
	for {
		select {
		case <-t.ctx.Done():
			return
		case rpc := <-t.heartbeats:
			t.deliver(rpc)
		case rpc := <-t.NetworkTransport.Consumer():
			switch request := rpc.Command.(type) {
			case *raft.AppendEntriesRequest:
				committed := max(t.store.snapshotIndex.Load(), t.raft.Load().fsm.State().Index)
				skipCommitted(request, committed)
				t.deliver(rpc)
			case *raft.InstallSnapshotRequest:
				t.installSnapshot(rpc, request.LastLogIndex)
			default:
				t.deliver(rpc)
			}
		}
	}
}

// skipCommitted rewrites request so that Raft compares no entry up to committed.
// Every leader has the same ones.
func skipCommitted(request *raft.AppendEntriesRequest, committed uint64) {
	// Entries after this request have not been compared, and may be stale, but the
	// library would commit them.
	last := request.PrevLogEntry + uint64(len(request.Entries))
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, last)
	if request.PrevLogEntry <= committed {
		request.Entries = request.Entries[min(last, committed)-request.PrevLogEntry:]
		request.PrevLogEntry = 0
		request.PrevLogTerm = 0
	}
}

// installSnapshot lets Raft install a snapshot, and drops the entries that it replaces
// before the leader is answered. So this node never passes a stale entry on.
func (t *transport) installSnapshot(rpc raft.RPC, index uint64) {
	toLeader := rpc.RespChan
	fromRaft := make(chan raft.RPCResponse, 1)
	rpc.RespChan = fromRaft
	t.deliver(rpc)
	select {
	case <-t.ctx.Done():
	case response := <-fromRaft:
		if reply, ok := response.Response.(*raft.InstallSnapshotResponse); ok && reply.Success {
			t.store.coveredBySnapshot(index)
			response.Error = t.store.DeleteRange(0, index)
		}
		toLeader <- response // it has room for one
	}
}

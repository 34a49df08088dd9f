package cluster

import "github.com/hashicorp/raft"

// An inbox passes requests on to Raft, and makes up for how Raft treats the log
// around a snapshot. It keeps entries from before one, and then compares the
// leader's against them, so a follower whose log had diverged is sent the same
// snapshot for ever (hashicorp/raft#697).
type inbox struct {
	node  *Node
	from  <-chan raft.RPC
	to    chan raft.RPC
	beats chan raft.RPC
}

// heartbeat answers the known leader without waiting for Raft's main loop, which
// may be in a slow fsync: the leader would take that for a lost quorum. It changes
// no state; the main loop gets the heartbeat too.
func (in *inbox) heartbeat(rpc raft.RPC) {
	request, _ := rpc.Command.(*raft.AppendEntriesRequest)
	if in.node.leadership() != (leadership{string(request.ID), request.Term}) {
		in.pass(rpc)
		return
	}
	rpc.Respond(&raft.AppendEntriesResponse{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: request.Term, Success: true}, nil)
	select {
	case in.beats <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
	default: // one is waiting already
	}
}

func (in *inbox) run() {
	for {
		select {
		case <-in.node.life.Done():
			return
		case rpc := <-in.beats:
			in.pass(rpc)
		case rpc := <-in.from:
			switch request := rpc.Command.(type) {
			case *raft.AppendEntriesRequest:
				skipCommitted(request, max(in.node.disk.snapshotIndex.Load(), in.node.State().Index))
				in.pass(rpc)
			case *raft.InstallSnapshotRequest:
				in.install(rpc, request.LastLogIndex)
			default:
				in.pass(rpc)
			}
		}
	}
}

func (in *inbox) pass(rpc raft.RPC) {
	select {
	case in.to <- rpc:
	case <-in.node.life.Done():
	}
}

// skipCommitted spares Raft the comparison of entries up to committed: every
// leader has the same ones.
func skipCommitted(request *raft.AppendEntriesRequest, committed uint64) {
	// What lies beyond this request has not been compared, and may be stale.
	last := request.PrevLogEntry + uint64(len(request.Entries))
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, last)
	if request.PrevLogEntry <= committed {
		request.Entries = request.Entries[min(last, committed)-request.PrevLogEntry:]
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
}

// install drops the entries that an installed snapshot replaces, so that this
// node never hands a stale one on.
func (in *inbox) install(rpc raft.RPC, index uint64) {
	answers, leader := make(chan raft.RPCResponse, 1), rpc.RespChan
	rpc.RespChan = answers
	in.pass(rpc)
	select {
	case <-in.node.life.Done():
	case answer := <-answers:
		if reply, ok := answer.Response.(*raft.InstallSnapshotResponse); ok && reply.Success {
			in.node.disk.snapshotIndex.Store(index)
			answer.Error = in.node.disk.DeleteRange(0, index)
		}
		leader <- answer // has room for one
	}
}

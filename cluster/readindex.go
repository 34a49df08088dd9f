package cluster

import (
	"context"
	"errors"

	"github.com/hashicorp/raft"
)

// readIndex returns an index that covers every write acknowledged before the
// call. It writes nothing to the log.
func (n *Node) readIndex(ctx context.Context, _ none) (uint64, error) {
	term := n.leadingTerm.Load()
	if !n.leading() {
		return 0, errNotLeader
	}
	index, err := n.lastCommittedForFSM()
	if err != nil {
		return 0, err
	}
	if !n.stillLeads(ctx, term) {
		return 0, errNotLeader
	}
	return index, nil
}

// lastCommittedForFSM skips no-op and barrier entries, which no FSM ever sees.
func (n *Node) lastCommittedForFSM() (uint64, error) {
	index := n.raft.Load().CommitIndex()
	for ; index > n.State().Index; index-- {
		var entry raft.Log
		err := n.folder.log.GetLog(index, &entry)
		if errors.Is(err, raft.ErrLogNotFound) {
			return n.State().Index, nil // compacted, and so applied
		}
		if err != nil || entry.Type == raft.LogCommand || entry.Type == raft.LogConfiguration {
			return index, err
		}
	}
	return index, nil
}

// stillLeads asks the voters whether any has seen a later term. Raft's own
// VerifyLeader will not do: it counts members that have no vote.
func (n *Node) stillLeads(ctx context.Context, term uint64) bool {
	voters := n.voters()
	answers := make(chan bool, len(voters))
	for _, id := range voters {
		go func() {
			// Not ctx: to cancel a slower voter's answer would close its connection.
			asking, cancel := context.WithTimeout(n.life, peerTimeout)
			defer cancel()
			theirs, err := n.termOf(asking, id)
			answers <- err == nil && theirs <= term
		}()
	}
	missing := quorum(len(voters))
	for range voters {
		select {
		case agrees := <-answers:
			if agrees {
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

func (n *Node) termOf(ctx context.Context, id string) (uint64, error) {
	if id == n.self.ID {
		return n.term(ctx, none{})
	}
	member, _ := n.book.find(id)
	return opTerm.ask(ctx, &n.peers, n.peerOf(member), none{})
}

func (n *Node) term(context.Context, none) (uint64, error) {
	r := n.raft.Load()
	if r == nil {
		return 0, errorf(undelivered, "node %s is starting", n.self.ID)
	}
	return r.CurrentTerm(), nil
}

package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/raft"
)

// When a leader's process dies, its connections close long before any timeout.
// The voters then ask each other whether it is gone. If a quorum finds so, the one
// with the best log stands at once. That stands in for the pre-vote, which Raft
// would refuse while the others still have a leader. Safety rests on the vote
// alone: a mistake here costs one election.

// suspicionRounds allows for a log that was still growing when it was compared.
const suspicionRounds = 3

type suspicion struct {
	Leader string `json:"leader"`
	Term   uint64 `json:"term"`
}

// An opinion is a voter's word on a suspicion, and its claim to the succession.
type opinion struct {
	Gone      bool   `json:"gone"`
	ID        string `json:"id"`
	LastTerm  uint64 `json:"last_term"`
	LastIndex uint64 `json:"last_index"`
}

func (n *Node) watchLeader() {
	if slices.Equal(n.voters(), []string{n.self.ID}) {
		n.stand() // there is nobody to wait for
	}
	for hungUp := n.hungUp.wait(); ; {
		select {
		case <-hungUp:
		case <-n.life.Done():
			return
		}
		hungUp = n.hungUp.wait()
		now := n.leadership()
		for range suspicionRounds {
			if !n.succeedIfGone(suspicion{now.leader, now.term}) || !pause(n.life, retryPause) {
				break
			}
		}
	}
}

// succeedIfGone reports whether the leader is gone, and nobody stands yet.
func (n *Node) succeedIfGone(s suspicion) (unsettled bool) {
	voters := n.voters()
	if s.Leader == "" || s.Leader == n.self.ID || !slices.Contains(voters, n.self.ID) {
		return false
	}
	ctx, cancel := context.WithTimeout(n.life, n.config.ElectionTimeout)
	defer cancel()
	own, _ := n.opinionOn(ctx, s) // cannot fail
	if !own.Gone {
		return false
	}
	opinions := each(voters, func(id string) (theirs opinion) {
		if id == n.self.ID {
			return own
		}
		if member, _ := n.book.find(id); id != s.Leader {
			theirs, _ = opSuspect.ask(ctx, &n.peers, n.peerOf(member), s) // no answer is no support
		}
		return theirs
	})
	opinions = slices.DeleteFunc(opinions, func(o opinion) bool { return !o.Gone })
	best := slices.MaxFunc(opinions, func(a, b opinion) int {
		return cmp.Or(cmp.Compare(a.LastTerm, b.LastTerm), cmp.Compare(a.LastIndex, b.LastIndex), cmp.Compare(b.ID, a.ID))
	})
	if len(opinions) < quorum(len(voters)) || best.ID != n.self.ID || n.leadership().term != s.Term {
		return true
	}
	n.log.Info("the leader is gone; standing for election", "leader", s.Leader)
	n.stand()
	return false
}

// stand starts an election as a leader's hand-over would: without a pre-vote.
func (n *Node) stand() {
	n.inbox.pass(raft.RPC{
		Command:  &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}},
		RespChan: make(chan raft.RPCResponse, 1),
	})
}

// opinionOn finds a leader gone if a new connection to it is refused or broken.
// Silence is left to the election timeout.
func (n *Node) opinionOn(ctx context.Context, s suspicion) (opinion, error) {
	member, known := n.book.find(s.Leader)
	if n.raft.Load() == nil || !known || n.leadership().term != s.Term || n.disk.stalled() {
		return opinion{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, n.config.ElectionTimeout)
	defer cancel()
	conn, err := n.peers.dial(ctx, kindPeer, n.peerOf(member))
	if err == nil {
		_ = conn.Close() // it has served its purpose
	}
	own := n.greeter(ctx)(n.self)
	return opinion{Gone: err != nil && ctx.Err() == nil, ID: own.ID, LastTerm: own.LastTerm, LastIndex: own.LastIndex}, nil
}

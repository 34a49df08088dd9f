package cluster

import (
	"context"

	"github.com/shardwarden/shardwarden/cluster/internal/raftguard"
	"github.com/shardwarden/shardwarden/fsm"
)

// A removal is a request to remove a node. Its stamp goes into the audit trail.
type removal struct {
	ID    string    `json:"id"`
	Stamp fsm.Stamp `json:"stamp"`
}

// Remove takes a node out of the cluster, unless that would leave too few
// healthy voters. A removed node that is running halts with [ErrRemoved].
func (n *Node) Remove(ctx context.Context, id string, stamp fsm.Stamp) error {
	n.CatchUp(ctx)
	_, wasMember := n.State().Member(id)
	// Removing the leader starts with a change of leader, in which an answer may be lost.
	_, err := opRemove.onLeader(ctx, n, n.remove, removal{id, stamp}, idempotent)
	if wasMember && codeOf(err) == NotFound {
		return nil // an earlier attempt succeeded, and its answer was lost
	}
	return err
}

// remove runs on the leader.
func (n *Node) remove(ctx context.Context, request removal) (none, error) {
	id := request.ID
	return none{}, n.withMembersLock(ctx, func() error {
		r := n.raft.Load()
		_, inRaft := r.Server(id)
		_, recorded := n.State().Member(id)
		if !inRaft && !recorded {
			return errorf(NotFound, "the cluster has no node %q", id)
		}
		if err := n.checkQuorumWithout(ctx, id); err != nil {
			return err
		}
		if id == n.self.ID {
			if err := n.transferLeadership(ctx); codeOf(err) == Refused {
				return err
			}
			return errNotLeader // the caller retries with the next leader
		}
		n.log.Info("removing a node", "id", id)
		if err := r.RemoveServer(ctx, id); err != nil {
			return fromRaft(err)
		}
		return n.commit(ctx, fsm.Command{Stamp: request.Stamp, RemoveMember: id})
	})
}

func (n *Node) checkQuorumWithout(ctx context.Context, id string) error {
	var voters, healthy int
	for _, member := range n.Status(ctx) {
		if !member.Voter || member.ID == id {
			continue
		}
		voters++
		if member.Healthy {
			healthy++
		}
	}
	quorum := raftguard.Quorum(voters)
	switch {
	case voters == 0:
		return errorf(Refused, "%s is the only voter, so it cannot be removed", id)
	case healthy < quorum:
		return errorf(Refused, "without %s only %d of %d voters would be healthy, and a quorum is %d; bring back or remove the unhealthy ones first",
			id, healthy, voters, quorum)
	default:
		return nil
	}
}

package cluster

import (
	"context"

	"github.com/shardwarden/shardwarden/fsm"
)

// A removal names the node, and who asks.
type removal struct {
	ID    string    `json:"id"`
	Stamp fsm.Stamp `json:"stamp"`
}

// Remove takes a node out of the cluster, unless that would leave too few
// healthy voters. If the node is running, it fails with [ErrRemoved].
func (n *Node) Remove(ctx context.Context, id string, stamp fsm.Stamp) error {
	n.CatchUp(ctx)
	_, wasMember := n.State().Member(id)
	// To remove the leader changes the leader, which may cost the first answer.
	_, err := opRemove.onLeader(ctx, n, n.remove, removal{id, stamp}, repeatable)
	if wasMember && codeOf(err) == NotFound {
		return nil // an attempt whose answer was lost has done it
	}
	return err
}

// remove runs on the leader.
func (n *Node) remove(ctx context.Context, r removal) (none, error) {
	id := r.ID
	return none{}, n.changeMembers(ctx, func() error {
		_, inRaft := n.server(id)
		if _, recorded := n.State().Member(id); !inRaft && !recorded {
			return errorf(NotFound, "the cluster has no node %q", id)
		}
		if err := n.checkQuorumWithout(ctx, id); err != nil {
			return err
		}
		if id == n.self.ID {
			if err := n.handOver(ctx); codeOf(err) == Refused {
				return err
			}
			return errNotLeader // the asker tries again, with the next leader
		}
		n.log.Info("removing a node", "id", id)
		if err := n.dropServer(ctx, id); err != nil {
			return err
		}
		return n.commit(ctx, fsm.Command{Stamp: r.Stamp, RemoveMember: id})
	})
}

func (n *Node) checkQuorumWithout(ctx context.Context, id string) error {
	var voters, healthy int
	for _, member := range n.Status(ctx) {
		if member.Voter && member.ID != id {
			if voters++; member.Healthy {
				healthy++
			}
		}
	}
	switch {
	case voters == 0:
		return errorf(Refused, "%s is the only voter, so it cannot be removed", id)
	case healthy < quorum(voters):
		return errorf(Refused, "without %s only %d of %d voters would be healthy, and a quorum is %d; bring back or remove the unhealthy ones first",
			id, healthy, voters, quorum(voters))
	default:
		return nil
	}
}

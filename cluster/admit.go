package cluster

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/fsm"
)

// vet looks for a reason to turn a candidate away. It needs no leader.
func (n *Node) vet(ctx context.Context, c candidate) (none, error) {
	joiner := c.Member
	switch {
	case joiner.Instance == n.self.Instance && joiner.RaftAddress == n.self.RaftAddress:
		return none{}, nil
	case n.ClusterID() == "":
		return none{}, errorf(undelivered, "node %s is not in a cluster yet", n.self.ID)
	case n.config.Lone:
		return none{}, errorf(Refused, "node %s keeps player state in memory, so it admits no other node; restart it with --redis", n.self.ID)
	case c.ClusterID != "" && c.ClusterID != n.ClusterID():
		return none{}, errorf(Refused, "node %s belongs to cluster %s, but %s to cluster %s; check --join, or empty the data folder of %[1]s",
			joiner.ID, c.ClusterID, n.self.ID, n.ClusterID())
	case !validID.MatchString(joiner.ID):
		return none{}, errorf(Refused, "%q is not a valid node id", joiner.ID)
	case joiner.Format < n.State().Format:
		return none{}, errorf(Refused, "the cluster holds data of format %d, and node %s reads only up to %d; upgrade it",
			n.State().Format, joiner.ID, joiner.Format)
	}
	if err := n.vetStore(ctx, c); err != nil {
		return none{}, err
	}
	known, wasMember := n.book.find(joiner.ID)
	if joiner.ID == n.self.ID {
		known, wasMember = n.self, true
	}
	if wasMember && known.RaftAddress != joiner.RaftAddress {
		// The old address may be another name for the candidate itself.
		if there := n.greetAt(ctx, n.peerOf(known)); there.ID != "" && there.RaftAddress != joiner.RaftAddress {
			return none{}, errorf(Refused, "a node with id %s is already running at %s; give this one another --id", joiner.ID, known.HTTPAddress)
		}
	}
	if n.greetAt(ctx, peer{joiner.RaftAddress, anyone}).Instance != joiner.Instance {
		return none{}, errorf(Unavailable, "node %s cannot reach %s at %s; check --advertise", n.self.ID, joiner.ID, joiner.RaftAddress)
	}
	if wasMember && known.Instance == joiner.Instance {
		n.book.hint(joiner)
	}
	return none{}, nil
}

func (n *Node) vetStore(ctx context.Context, c candidate) error {
	if !n.ownsStore.Load() {
		return nil // this node may be the one with the wrong store
	}
	shared, err := n.config.Store.HasProbe(ctx, c.Probe)
	if err != nil {
		return errorf(Unavailable, "node %s cannot reach Redis: %v", n.self.ID, err)
	}
	if !shared {
		return errorf(Refused, "nodes %s and %s use a different Redis; --redis and --redis-prefix must lead all nodes to the same data",
			c.Member.ID, n.self.ID)
	}
	return nil
}

// sponsor takes a candidate's request to the leader, and returns the cluster id.
func (n *Node) sponsor(ctx context.Context, c candidate) (string, error) {
	if _, err := n.vet(ctx, c); err != nil {
		if codeOf(err) == Refused {
			n.log.Warn("refused a node", "id", c.Member.ID, "because", err)
		}
		return "", err
	}
	return opAdmit.onLeader(ctx, n, n.admit, c, repeatable)
}

// admit runs on the leader. Its steps are in an order that is safe to cut short.
func (n *Node) admit(ctx context.Context, c candidate) (string, error) {
	return n.ClusterID(), n.changeMembers(ctx, func() error {
		if _, err := n.vet(ctx, c); err != nil {
			return err
		}
		joiner := c.Member
		known, recorded := n.State().Member(joiner.ID)
		_, inRaft := n.server(joiner.ID)
		if !inRaft && len(n.servers()) >= maxMembers {
			return errorf(Refused, "the cluster has %d nodes, which is the limit", maxMembers)
		}
		if inRaft && recorded && known.Instance != joiner.Instance {
			// A wiped node has forgotten its votes, so it must start as a new one.
			if err := n.dropServer(ctx, joiner.ID); err != nil {
				return err
			}
			inRaft = false
		}
		if known != joiner {
			stamp := n.Stamp()
			stamp.By = "node " + joiner.ID
			if err := n.commit(ctx, fsm.Command{Stamp: stamp, PutMember: &joiner}); err != nil {
				return err
			}
			n.book.hint(joiner)
		}
		if inRaft {
			return nil
		}
		n.log.Info("adding a node", "id", joiner.ID, "address", joiner.HTTPAddress)
		_, err := await(ctx, n, func(r *raft.Raft) raft.IndexFuture {
			return r.AddNonvoter(raft.ServerID(joiner.ID), raft.ServerAddress(joiner.ID), 0, writeTimeout)
		})
		return err
	})
}

// changeMembers runs change on the leader, one at a time.
func (n *Node) changeMembers(ctx context.Context, change func() error) error {
	select {
	case n.changing <- struct{}{}:
		defer func() { <-n.changing }()
	case <-ctx.Done():
		return errorf(undelivered, "another change of members is under way")
	}
	if !n.leading() {
		return errNotLeader
	}
	return change()
}

func (n *Node) dropServer(ctx context.Context, id string) error {
	_, err := await(ctx, n, func(r *raft.Raft) raft.IndexFuture { return r.RemoveServer(raft.ServerID(id), 0, writeTimeout) })
	return err
}

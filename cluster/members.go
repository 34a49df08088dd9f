package cluster

import (
	"context"

	"github.com/shardwarden/shardwarden/fsm"
)

// This file is the cluster's side of a join. join.go is the joining node's side.

// handleJoin validates a candidate, takes its request to the leader, and returns the
// cluster's id.
func (n *Node) handleJoin(ctx context.Context, c candidate) (string, error) {
	if _, err := n.validateCandidate(ctx, c); err != nil {
		if codeOf(err) == Refused {
			n.log.Warn("refused a node", "id", c.Member.ID, "because", err)
		}
		return "", err
	}
	return opAddMember.onLeader(ctx, n, n.addMember, c, idempotent)
}

// validateCandidate returns any reason not to let a candidate in. It needs no leader.
// If the candidate is a member, it also notes the member's current address.
func (n *Node) validateCandidate(ctx context.Context, c candidate) (none, error) {
	joiner := c.Member
	switch {
	case joiner.Instance == n.self.Instance && joiner.RaftAddress == n.self.RaftAddress:
		return none{}, nil // it is this node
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
	if err := n.checkSameStore(ctx, c); err != nil {
		return none{}, err
	}
	return none{}, n.checkAddress(ctx, joiner)
}

func (n *Node) checkSameStore(ctx context.Context, c candidate) error {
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

// checkAddress makes sure that joiner answers at its address, and that no other node
// runs under its id.
func (n *Node) checkAddress(ctx context.Context, joiner fsm.Member) error {
	known, wasMember := n.addresses.find(joiner.ID)
	if joiner.ID == n.self.ID {
		known = n.self
		wasMember = true
	}
	if wasMember && known.RaftAddress != joiner.RaftAddress {
		// The old address may be another name for the joiner itself.
		there := n.reportAt(ctx, n.peerOf(known))
		if there.ID != "" && there.RaftAddress != joiner.RaftAddress {
			return errorf(Refused, "a node with id %s is already running at %s; give this one another --id", joiner.ID, known.HTTPAddress)
		}
	}
	if n.reportAt(ctx, peer{joiner.RaftAddress, anyNode}).Instance != joiner.Instance {
		return errorf(Unavailable, "node %s cannot reach %s at %s; check --advertise", n.self.ID, joiner.ID, joiner.RaftAddress)
	}
	if wasMember && known.Instance == joiner.Instance {
		n.addresses.addHint(joiner)
	}
	return nil
}

// addMember adds a candidate or updates its record, and returns the cluster's id. It
// runs on the leader. Its steps are ordered so that it is safe to stop after any of them.
func (n *Node) addMember(ctx context.Context, c candidate) (string, error) {
	return n.ClusterID(), n.withMembersLock(ctx, func() error {
		if _, err := n.validateCandidate(ctx, c); err != nil {
			return err
		}
		r := n.raft.Load()
		joiner := c.Member
		known, recorded := n.State().Member(joiner.ID)
		_, inRaft := r.Server(joiner.ID)
		if !inRaft && len(r.Servers()) >= maxMembers {
			return errorf(Refused, "the cluster has %d nodes, which is the limit", maxMembers)
		}
		if inRaft && recorded && known.Instance != joiner.Instance {
			// A wiped node has forgotten how it voted, so it must start as a new one.
			if err := r.RemoveServer(ctx, joiner.ID); err != nil {
				return fromRaft(err)
			}
			inRaft = false
		}
		if known != joiner {
			stamp := n.Stamp()
			stamp.By = "node " + joiner.ID
			if err := n.commit(ctx, fsm.Command{Stamp: stamp, PutMember: &joiner}); err != nil {
				return err
			}
			n.addresses.addHint(joiner)
		}
		if inRaft {
			return nil
		}
		// Autopilot gives it a vote once it has caught up.
		n.log.Info("adding a node", "id", joiner.ID, "address", joiner.HTTPAddress)
		return fromRaft(r.AddNonvoter(ctx, joiner.ID))
	})
}

// withMembersLock runs change if this node leads. Changes of members, votes, leadership
// and the cluster's format all take this lock, so each can rely on what it has checked.
func (n *Node) withMembersLock(ctx context.Context, change func() error) error {
	if err := n.membersLock.Acquire(ctx, 1); err != nil {
		return errorf(undelivered, "another change of members is under way")
	}
	defer n.membersLock.Release(1)
	if !n.leading() {
		return errNotLeader
	}
	return change()
}

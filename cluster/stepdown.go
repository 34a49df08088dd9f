package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const transferPause = time.Second

// StepDown makes the leader hand over to another voter, and returns that one's id.
func (n *Node) StepDown(ctx context.Context) (string, error) {
	old := n.Leader()
	if old == "" {
		return "", errorf(Unavailable, "%v", errNotLeader)
	}
	if _, err := opStepDown.onLeader(ctx, n, n.stepDown, old, repeatable); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for {
		changed := n.leaderChanged.wait()
		if leader := n.Leader(); leader != "" && leader != old {
			return leader, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", errorf(Unavailable, "%s stepped down, but no other node leads yet", old)
		}
	}
}

// stepDown names the leader that is meant, so that a repeat deposes no other.
func (n *Node) stepDown(ctx context.Context, id string) (none, error) {
	if id != n.self.ID {
		return none{}, nil
	}
	return none{}, n.changeMembers(ctx, func() error { return n.handOver(ctx) })
}

// handOver picks the first voter to answer that is ready and has caught up. Raft
// would pick by log position alone, and so perhaps a node that has just died.
// The caller holds the lock on the members.
func (n *Node) handOver(ctx context.Context) error {
	committed := n.raft.Load().CommitIndex()
	voters := slices.DeleteFunc(n.voters(), func(id string) bool { return id == n.self.ID })
	reports := make(chan report, len(voters))
	for _, id := range voters {
		member, _ := n.book.find(id)
		go func() { reports <- n.greetAt(ctx, n.peerOf(member)) }()
	}
	failure := errorf(Refused, "no other voter is healthy, so %s stays the leader", n.self.ID)
	for range voters {
		heir := <-reports
		if !heir.Ready {
			continue
		}
		// A second transfer while the first is stuck behind the heir's replication
		// can leave this node refusing writes for good (hashicorp/raft#696).
		if heir.LastIndex < committed || time.Since(n.transferFailedAt) < transferPause {
			failure = errorf(undelivered, "no other voter has caught up")
			continue
		}
		_, err := await(ctx, n, func(r *raft.Raft) raft.Future {
			return r.LeadershipTransferToServer(raft.ServerID(heir.ID), raft.ServerAddress(heir.ID))
		})
		if err != nil {
			n.transferFailedAt = time.Now()
		}
		return err
	}
	return failure
}

// Drain tells the cluster that this node is about to stop, and hands over the
// lead if it has it and another voter can take it.
func (n *Node) Drain(ctx context.Context) {
	n.draining.Store(true)
	if n.Leader() != n.self.ID || len(n.voters()) < 2 {
		return
	}
	if _, err := n.StepDown(ctx); err != nil {
		n.log.Warn("could not hand over the lead", "because", err)
	}
}

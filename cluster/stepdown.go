package cluster

import (
	"context"
	"slices"
)

// StepDown makes the leader pass leadership to another voter, and returns the new
// leader's id. It works through any node.
func (n *Node) StepDown(ctx context.Context) (string, error) {
	old := n.Leader()
	if old == "" {
		return "", errorf(Unavailable, "%v", errNotLeader)
	}
	if _, err := opStepDown.onLeader(ctx, n, n.stepDown, old, idempotent); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	leader := n.awaitOtherLeader(ctx, old)
	if leader == "" {
		return "", errorf(Unavailable, "%s stepped down, but no other node leads yet", old)
	}
	return leader, nil
}

// stepDown runs on the leader. It is given the id of the leader that is meant, so that
// a retry does not depose the next one too.
func (n *Node) stepDown(ctx context.Context, id string) (none, error) {
	if id != n.self.ID {
		return none{}, nil
	}
	return none{}, n.withMembersLock(ctx, func() error { return n.transferLeadership(ctx) })
}

// transferLeadership chooses the first voter to answer that is ready and has caught up.
// The caller holds the members lock.
func (n *Node) transferLeadership(ctx context.Context) error {
	r := n.raft.Load()
	committed := r.CommitIndex()
	others := slices.DeleteFunc(r.Voters(), func(id string) bool { return id == n.self.ID })
	reports := make(chan report, len(others))
	for _, id := range others {
		go func() { reports <- n.reportAt(ctx, n.peerByID(id)) }()
	}
	failure := errorf(Refused, "no other voter is healthy, so %s stays the leader", n.self.ID)
	for range others {
		voter := <-reports
		if !voter.Ready {
			continue
		}
		if voter.LastIndex >= committed {
			return fromRaft(r.TransferLeadership(ctx, voter.ID))
		}
		failure = errorf(undelivered, "no other voter has caught up")
	}
	return failure
}

// Drain tells the cluster that this node is about to stop. If the node leads, it passes
// leadership to another voter, if there is one that can take it.
func (n *Node) Drain(ctx context.Context) {
	n.draining.Store(true)
	if n.Leader() != n.self.ID || len(n.raft.Load().Voters()) < 2 {
		return
	}
	if _, err := n.StepDown(ctx); err != nil {
		n.log.Warn("could not hand over the lead", "because", err)
	}
}

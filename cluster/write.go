package cluster

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/fsm"
)

// Propose commits command through the leader, and returns its result. If there is no
// leader, it waits up to five seconds for one. After an error with the code
// [Unavailable], the command may still have taken effect.
//
// A command that would leave the registry as it is takes no entry in the log.
func (n *Node) Propose(ctx context.Context, command fsm.Command) (fsm.Result, error) {
	data, err := command.Encode()
	if err != nil {
		return fsm.Result{}, err
	}
	// The command would raise the cluster's format by itself, but without an audit entry.
	if command.RaiseFormat == 0 {
		if err := n.raiseFormat(ctx, fsm.CommandFormat(data)); err != nil {
			return fsm.Result{}, err
		}
	}
	return opPropose.onLeader(ctx, n, n.propose, data, retryPolicyOf(command))
}

// retryPolicyOf returns atMostOnce for a command that, if applied twice, could undo
// another that came in between.
func retryPolicyOf(c fsm.Command) retryPolicy {
	switch {
	case c.Apply != nil && !c.Apply.Replace,
		c.Allocate != nil,
		c.CreateToken != nil,
		c.SeedToken != nil,
		c.RevokeToken != "",
		c.RaiseFormat > 0:
		return idempotent
	default:
		return atMostOnce
	}
}

// propose runs on the leader.
func (n *Node) propose(ctx context.Context, data []byte) (result fsm.Result, err error) {
	if n.diverged() {
		return result, errorf(undelivered, "the leader's state has diverged, and it is handing over the lead")
	}
	endTurn, err := n.awaitTurn(ctx, data)
	if err != nil {
		return result, err
	}
	defer endTurn()
	result, unchanged, err := n.answerIfUnchanged(ctx, data, endTurn)
	if unchanged || err != nil {
		return result, err
	}
	if fsm.CommandFormat(data) <= n.State().Format {
		return n.replicate(ctx, data)
	}
	// No older node may join between the check of the members' formats and the commit.
	err = n.withMembersLock(ctx, func() error {
		result, err = n.replicate(ctx, data)
		return err
	})
	return result, err
}

func (n *Node) replicate(ctx context.Context, data []byte) (fsm.Result, error) {
	if !n.leading() {
		return fsm.Result{}, errNotLeader
	}
	// A member halts at a command whose format it cannot read.
	if err := n.checkMembersRead(fsm.CommandFormat(data)); err != nil {
		return fsm.Result{}, err
	}
	response, err := n.raft.Load().Apply(ctx, data)
	if err != nil {
		return fsm.Result{}, fromRaft(err)
	}
	result, ok := response.(fsm.Result)
	if !ok {
		return result, errorf(Unavailable, "the leader has halted: %v", response)
	}
	return result, nil
}

// commit replicates a command of the leader's own. The caller holds the members lock.
func (n *Node) commit(ctx context.Context, command fsm.Command) error {
	if command.By == "" {
		command.Stamp = n.Stamp()
	}
	data, err := command.Encode()
	if err != nil {
		return err
	}
	_, err = n.replicate(ctx, data)
	return err
}

// Stamp returns this node's name and the time, for a command that no user asked for.
func (n *Node) Stamp() fsm.Stamp {
	return fsm.Stamp{By: "node " + n.self.ID, At: time.Now().UTC()}
}

package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/fsm"
)

// Propose commits command through the leader, and returns what it did. It waits
// out an election.
func (n *Node) Propose(ctx context.Context, command fsm.Command) (fsm.Result, error) {
	data, err := command.Encode()
	if err != nil {
		return fsm.Result{}, err
	}
	// The command would raise the format by itself, but leave no word of it in the audit trail.
	if command.RaiseFormat == 0 {
		if err := n.raiseFormat(ctx, fsm.CommandFormat(data)); err != nil {
			return fsm.Result{}, err
		}
	}
	return opPropose.onLeader(ctx, n, n.propose, data, policyFor(command))
}

// A repeatPolicy says whether to try again when the outcome is unknown.
type repeatPolicy bool

const (
	once       repeatPolicy = false
	repeatable repeatPolicy = true
)

// policyFor is once for a command that, applied twice, could undo what came in between.
func policyFor(c fsm.Command) repeatPolicy {
	return repeatPolicy((c.Apply != nil && !c.Apply.Replace) || c.Allocate != nil || c.CreateToken != nil || c.SeedToken != nil || c.RevokeToken != "" || c.RaiseFormat > 0)
}

// onLeader runs local if this node leads, and otherwise asks the node that does.
func (op operation[Request, Reply]) onLeader(
	ctx context.Context, n *Node, local func(context.Context, Request) (Reply, error), request Request, policy repeatPolicy,
) (reply Reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	for {
		changed := n.leaderChanged.wait()
		if leader := n.Leader(); leader == n.self.ID {
			reply, err = local(ctx, request)
		} else {
			reply, err = op.forward(ctx, n, leader, request, policy)
		}
		code := codeOf(err)
		if again := code == undelivered || (code == Unavailable && policy == repeatable); err == nil || !again {
			return reply, err
		}
		select {
		case <-changed:
		case <-time.After(retryPause):
		case <-ctx.Done():
			return reply, errorf(Unavailable, "%v", err)
		}
	}
}

// forward stops waiting once another node leads: a frozen leader never answers.
func (op operation[Request, Reply]) forward(ctx context.Context, n *Node, leader string, request Request, policy repeatPolicy) (reply Reply, err error) {
	member, ok := n.book.find(leader)
	if !ok {
		return reply, errNotLeader
	}
	// A leader that handed over is about to answer, and some answers are worth a wait.
	grace := retryPause
	if policy == once {
		grace = peerTimeout
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for ctx.Err() == nil {
			changed := n.leaderChanged.wait()
			if now := n.Leader(); now != leader && now != "" {
				pause(ctx, grace)
				cancel(errors.New("another node leads now"))
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	return op.ask(ctx, &n.peers, n.peerOf(member), request)
}

// propose runs on the leader.
func (n *Node) propose(ctx context.Context, data []byte) (result fsm.Result, err error) {
	if fsm.CommandFormat(data) <= n.State().Format {
		return n.replicate(ctx, data)
	}
	// No older node may join between the check of formats and the commit.
	err = n.changeMembers(ctx, func() error {
		result, err = n.replicate(ctx, data)
		return err
	})
	return result, err
}

func (n *Node) replicate(ctx context.Context, data []byte) (fsm.Result, error) {
	if !n.leading() {
		return fsm.Result{}, errNotLeader
	}
	// A member that met a command beyond its format would have to stop.
	if err := n.checkMembersRead(fsm.CommandFormat(data)); err != nil {
		return fsm.Result{}, err
	}
	future, err := await(ctx, n, func(r *raft.Raft) raft.ApplyFuture { return r.Apply(data, writeTimeout) })
	if err != nil {
		return fsm.Result{}, err
	}
	result, ok := future.Response().(fsm.Result)
	if !ok {
		return result, errorf(Unavailable, "the leader has halted: %v", future.Response())
	}
	return result, nil
}

// commit is for the leader's own commands, under the lock on the members.
func (n *Node) commit(ctx context.Context, command fsm.Command) error {
	if command.By == "" {
		command.Stamp = n.Stamp()
	}
	data, err := command.Encode()
	if err == nil {
		_, err = n.replicate(ctx, data)
	}
	return err
}

// Stamp is for a command that this node issues by itself.
func (n *Node) Stamp() fsm.Stamp {
	return fsm.Stamp{By: "node " + n.self.ID, At: time.Now().UTC()}
}

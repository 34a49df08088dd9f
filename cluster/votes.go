package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
)

// autopilotRaft carries out autopilot's decisions. They may be one poll interval old, so
// each is checked again under the members lock.
type autopilotRaft struct {
	*raft.Raft
	policy *voterPolicy
	ctx    context.Context //nolint:containedctx // autopilot's interface passes none
}

func (a autopilotRaft) AddVoter(id raft.ServerID, _ raft.ServerAddress, _ uint64, _ time.Duration) raft.IndexFuture {
	n := a.policy.node
	r := n.raft.Load()
	return a.changeVote(id, func(ctx context.Context, server raft.Server) error {
		if server.Suffrage == raft.Voter || len(r.Voters()) >= maxVoters || !a.policy.alive(id) {
			return nil
		}
		n.log.Info("giving a node a vote", "id", id)
		return r.AddVoter(ctx, string(id))
	})
}

func (a autopilotRaft) DemoteVoter(id raft.ServerID, _ uint64, _ time.Duration) raft.IndexFuture {
	n := a.policy.node
	r := n.raft.Load()
	return a.changeVote(id, func(ctx context.Context, server raft.Server) error {
		if server.Suffrage != raft.Voter || len(r.Voters()) <= 3 {
			return nil
		}
		n.log.Info("taking the vote from a dead node", "id", id)
		return r.DemoteVoter(ctx, string(id))
	})
}

// changeVote runs change if the server is still a member, and only logs a failure.
func (a autopilotRaft) changeVote(id raft.ServerID, change func(context.Context, raft.Server) error) raft.IndexFuture {
	n := a.policy.node
	ctx, cancel := context.WithTimeout(a.ctx, writeTimeout)
	defer cancel()
	err := n.withMembersLock(ctx, func() error {
		server, ok := n.raft.Load().Server(string(id))
		if !ok {
			return nil
		}
		return change(ctx, server)
	})
	if err != nil {
		n.log.Debug("a change of votes failed, and will be considered again", "id", id, "because", err)
	}
	return doneFuture{}
}

// doneFuture is a future that has already succeeded.
type doneFuture struct{}

func (doneFuture) Error() error  { return nil }
func (doneFuture) Index() uint64 { return 0 }

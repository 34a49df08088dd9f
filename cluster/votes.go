package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"
)

// pilotRaft carries out autopilot's decisions. Those rest on a view that may be
// an interval old, so each is checked again under the lock on the members.
type pilotRaft struct {
	*raft.Raft
	pilot *pilot
	term  context.Context //nolint:containedctx // autopilot's interface passes none
}

func (r pilotRaft) AddVoter(id raft.ServerID, address raft.ServerAddress, _ uint64, _ time.Duration) raft.IndexFuture {
	n := r.pilot.node
	return r.change("giving a node a vote", id,
		func(server raft.Server) bool {
			return server.Suffrage != raft.Voter && len(n.voters()) < maxVoters && r.pilot.fit(id)
		},
		func(raw *raft.Raft) raft.IndexFuture { return raw.AddVoter(id, address, 0, writeTimeout) })
}

func (r pilotRaft) DemoteVoter(id raft.ServerID, _ uint64, _ time.Duration) raft.IndexFuture {
	return r.change("taking the vote from a dead node", id,
		func(server raft.Server) bool { return server.Suffrage == raft.Voter && len(r.pilot.node.voters()) > 3 },
		func(raw *raft.Raft) raft.IndexFuture { return raw.DemoteVoter(id, 0, writeTimeout) })
}

func (r pilotRaft) change(what string, id raft.ServerID, stillDue func(raft.Server) bool, start func(*raft.Raft) raft.IndexFuture) raft.IndexFuture {
	n := r.pilot.node
	ctx, cancel := context.WithTimeout(r.term, writeTimeout)
	defer cancel()
	err := n.changeMembers(ctx, func() error {
		if server, ok := n.server(string(id)); !ok || !stillDue(server) {
			return nil
		}
		n.log.Info(what, "id", id)
		_, err := await(ctx, n, start)
		return err
	})
	if err != nil {
		n.log.Debug("a change of votes failed, and will be considered again", "id", id, "because", err)
	}
	return settled{}
}

// settled is a future that has nothing to report.
type settled struct{}

func (settled) Error() error  { return nil }
func (settled) Index() uint64 { return 0 }

package cluster

import (
	"context"
	"strconv"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/fsm"
)

// A report is what a node says of itself. The zero report means no answer.
type report struct {
	ID          string `json:"id"`
	Instance    string `json:"instance"`
	ClusterID   string `json:"cluster_id"`
	RaftAddress string `json:"raft_address"`
	Leader      string `json:"leader"`
	// Ready means caught up once, able to write, and not about to stop.
	Ready       bool          `json:"ready"`
	Applied     uint64        `json:"applied"`
	LastIndex   uint64        `json:"last_index"`
	LastTerm    uint64        `json:"last_term"`
	LastContact time.Duration `json:"last_contact"`
	// Disowns is the leader's word that the asker is not a member.
	Disowns bool `json:"disowns"`
}

func (n *Node) hello(_ context.Context, asker fsm.Member) (report, error) {
	out := report{
		ID: n.self.ID, Instance: n.self.Instance, ClusterID: n.ClusterID(), RaftAddress: n.self.RaftAddress,
		Leader: n.Leader(), Ready: n.caughtUp.Load() && !n.draining.Load() && !n.disk.stalled(), Applied: n.State().Index,
	}
	r := n.raft.Load()
	if r == nil {
		return out, nil
	}
	out.LastIndex = r.LastIndex()
	stats := r.Stats()
	for _, name := range []string{"last_log_term", "last_snapshot_term"} {
		term, _ := strconv.ParseUint(stats[name], 10, 64) // always a number
		out.LastTerm = max(out.LastTerm, term)
	}
	if n.leading() {
		known, _ := n.State().Member(asker.ID)
		out.Disowns = known.Instance != asker.Instance
	} else {
		out.LastContact = time.Since(r.LastContact())
	}
	return out, nil
}

func (n *Node) greetAt(ctx context.Context, to peer) report {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	answer, _ := opHello.ask(ctx, &n.peers, to, n.self) // the zero report says it
	return answer
}

func (n *Node) greeter(ctx context.Context) func(fsm.Member) report {
	return func(member fsm.Member) report {
		if member.ID == n.self.ID {
			own, _ := n.hello(ctx, n.self) // cannot fail
			return own
		}
		return n.greetAt(ctx, n.peerOf(member))
	}
}

// Members returns the members that this node knows of, by id. It asks none of
// them, and so leaves Healthy and Lag unset.
func (n *Node) Members() (members []Status) {
	for _, member := range n.book.all() {
		if server, ok := n.server(member.ID); ok {
			members = append(members, Status{Member: member, Voter: server.Suffrage == raft.Voter})
		}
	}
	return members
}

// Status is how a member is doing.
type Status struct {
	fsm.Member
	Voter bool
	// Healthy members answered just now, have caught up once, and are not stopping.
	Healthy bool
	// Lag counts the log entries by which a member that answered trails the one
	// furthest ahead.
	Lag uint64
}

// Status asks every member how it is. It needs no leader, and takes at most a
// second.
func (n *Node) Status(ctx context.Context) []Status {
	members, greet := n.Members(), n.greeter(ctx)
	reports := each(members, func(member Status) report { return greet(member.Member) })
	var furthest uint64
	for _, report := range reports {
		furthest = max(furthest, report.Applied)
	}
	for i, report := range reports {
		if report.ID != "" {
			members[i].Healthy, members[i].Lag = report.Ready, furthest-report.Applied
		}
	}
	return members
}

// Stats is this node's own view of Raft.
type Stats struct {
	Term, CommitIndex uint64
	Members, Voters   int
}

// Stats asks no other node.
func (n *Node) Stats() Stats {
	r := n.raft.Load()
	if r == nil {
		return Stats{}
	}
	return Stats{r.CurrentTerm(), r.CommitIndex(), len(n.servers()), len(n.voters())}
}

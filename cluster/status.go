package cluster

import (
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/cluster/internal/wait"
	"github.com/shardwarden/shardwarden/fsm"
)

// Status describes one member.
type Status struct {
	fsm.Member
	Voter bool
	// Healthy means that the member has just answered, has caught up once, is not stopping,
	// and has no problem that makes it unready.
	Healthy  bool
	Problems Problems
	// Lag is the number of log entries by which the member is behind the one furthest
	// ahead. It is 0 for a member that did not answer.
	Lag uint64
}

// Members returns the members that this node knows of, sorted by id. It asks none of
// them, and so leaves Healthy, Problems and Lag unset.
func (n *Node) Members() (members []Status) {
	r := n.raft.Load()
	if r == nil {
		return nil
	}
	for _, member := range n.addresses.all() {
		if server, ok := r.Server(member.ID); ok {
			members = append(members, Status{Member: member, Voter: server.Suffrage == raft.Voter})
		}
	}
	return members
}

// Status is like [Node.Members], but asks every member for its health and lag. It needs
// no leader, and takes at most a second.
func (n *Node) Status(ctx context.Context) []Status {
	members := n.Members()
	reports := wait.All(members, func(member Status) report { return n.reportOf(ctx, member.Member) })
	var furthest uint64
	for _, report := range reports {
		furthest = max(furthest, report.Applied)
	}
	for i, report := range reports {
		if report.ID != "" {
			members[i].Healthy = report.Ready
			members[i].Problems = report.Problems
			members[i].Lag = furthest - report.Applied
		}
	}
	return members
}

// Stats is this node's own view of Raft.
type Stats struct {
	Term, CommitIndex uint64
	Members, Voters   int
}

// Stats returns the node's view of Raft, or zeros until Raft runs. It asks no other node.
func (n *Node) Stats() Stats {
	r := n.raft.Load()
	if r == nil {
		return Stats{}
	}
	return Stats{Term: r.CurrentTerm(), CommitIndex: r.CommitIndex(), Members: len(r.Servers()), Voters: len(r.Voters())}
}

// An inquiry asks a node for its report. Member is the node that asks.
type inquiry struct {
	fsm.Member
	// DigestAt, if set, asks for the digest of the state at that index.
	DigestAt uint64 `json:"digest_at,omitempty"`
}

// A report is what a node tells another about itself. The zero report means no answer.
type report struct {
	ID          string `json:"id"`
	Instance    string `json:"instance"`
	ClusterID   string `json:"cluster_id"`
	RaftAddress string `json:"raft_address"`
	Leader      string `json:"leader"`
	// Ready means caught up once, not about to stop, and without a problem that makes it unready.
	Ready       bool          `json:"ready"`
	Applied     uint64        `json:"applied"`
	LastIndex   uint64        `json:"last_index"`
	LastTerm    uint64        `json:"last_term"`
	LastContact time.Duration `json:"last_contact"`
	// NotMember is set by a leader that does not have the asking node as a member.
	NotMember bool `json:"disowns"`

	Problems Problems `json:"problems,omitzero"`
	Digest   string   `json:"digest,omitempty"`
}

func (n *Node) ownReport(ctx context.Context, asker inquiry) (report, error) {
	digest := n.digestAt(ctx, asker.DigestAt)
	own := report{
		ID:          n.self.ID,
		Instance:    n.self.Instance,
		ClusterID:   n.ClusterID(),
		RaftAddress: n.self.RaftAddress,
		Leader:      n.Leader(),
		Applied:     n.State().Index,
		Problems:    n.Problems(),
		Digest:      digest,
	}
	r := n.raft.Load()
	if r == nil {
		return own, nil
	}
	own.Ready = n.caughtUp.Load() && !n.draining.Load() && own.Problems.Unready() == ""
	own.LastIndex = r.LastIndex()
	own.LastTerm = r.LastTerm()
	if r.Leading() {
		known, _ := n.State().Member(asker.ID)
		own.NotMember = known.Instance != asker.Instance
	} else {
		own.LastContact = time.Since(r.LastContact())
	}
	return own, nil
}

// reportOf asks a member, which may be this node, for its report.
func (n *Node) reportOf(ctx context.Context, member fsm.Member) report {
	if member.ID == n.self.ID {
		own, _ := n.ownReport(ctx, inquiry{Member: n.self}) // cannot fail
		return own
	}
	return n.reportAt(ctx, n.peerOf(member))
}

func (n *Node) reportAt(ctx context.Context, to peer) report {
	return n.inquire(ctx, to, inquiry{Member: n.self})
}

func (n *Node) inquire(ctx context.Context, to peer, request inquiry) report {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	answer, _ := opReport.call(ctx, &n.peers, to, request) // a failure gives the zero report
	return answer
}

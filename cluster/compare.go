package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/cluster/internal/raftguard"
	"github.com/shardwarden/shardwarden/cluster/internal/wait"
)

// Each node asks the voters what their state was at its own index. Only a quorum can show
// that a node is wrong: the leader counts as one voter, since it may be the one that differs.
// A node of the released version gives no digest, and counts for neither side.

const (
	compareInterval = time.Second
	// digestTimeout is how long a node waits to reach the index that it is asked about.
	digestTimeout = 250 * time.Millisecond
	// stuckAfter is how long a node may apply nothing while another is ahead.
	stuckAfter = 5 * time.Second
)

// A comparer belongs to one goroutine at a time.
type comparer struct {
	node *Node
	// stuckAt is the node's index since stuckSince, when another was first seen ahead of it.
	stuckAt    uint64
	stuckSince time.Time
}

func (c *comparer) run() {
	n := c.node
	for wait.Sleep(n.ctx, compareInterval) {
		c.compare(n.ctx)
		if !n.diverged() || n.Leader() != n.self.ID {
			continue
		}
		if _, err := n.StepDown(n.ctx); err != nil {
			n.log.Debug("could not hand over the lead; trying again", "because", err)
		}
	}
}

func (c *comparer) compare(ctx context.Context) {
	n := c.node
	index := n.State().Index
	own := n.machine.DigestAt(index)
	voters := n.raft.Load().Voters()
	reports := wait.All(voters, func(id string) report {
		if id == n.self.ID {
			return report{ID: id, Digest: own}
		}
		return n.inquire(ctx, n.peerByID(id), inquiry{n.self, index})
	})

	differing, decided := tally(own, reports)
	var diverged, disputed string
	if len(differing) > 0 {
		difference := fmt.Sprintf("the state of node %s differs from that of %s at log entry %d", n.self.ID, strings.Join(differing, ", "), index)
		if decided {
			diverged = fmt.Sprintf("%s; stop it, move data folder %s away, and start it with --join", difference, n.folder.Dir)
		} else {
			disputed = difference + ", and no quorum shows which is right; run shardwarden doctor"
		}
	}
	behind := c.describeLag(reports)
	n.findings.update(func(p *Problems) {
		if p.Diverged == "" {
			p.Diverged = diverged
		}
		p.Disputed = disputed
		p.Behind = behind
	})
}

// tally takes one report for each voter. It returns the voters that contradict own, and
// whether they are a quorum that agrees. It returns none if a quorum agrees with own.
func tally(own string, reports []report) (differing []string, decided bool) {
	if own == "" {
		return nil, false
	}
	holders := map[string][]string{}
	for _, voter := range reports {
		if voter.Digest == "" {
			continue
		}
		holders[voter.Digest] = append(holders[voter.Digest], voter.ID)
		if voter.Digest != own {
			differing = append(differing, voter.ID)
		}
	}
	for digest, ids := range holders {
		if len(ids) < raftguard.Quorum(len(reports)) {
			continue
		}
		if digest == own {
			return nil, true
		}
		return ids, true
	}
	return differing, false
}

// describeLag returns "" unless another node is ahead, and this one is not following.
func (c *comparer) describeLag(reports []report) string {
	n := c.node
	index := n.State().Index
	ahead := slices.IndexFunc(reports, func(voter report) bool { return voter.Applied > index })
	if ahead < 0 {
		c.stuckSince = time.Time{}
		return ""
	}
	n.catchUps.learnOf(reports[ahead].Applied)
	if c.stuckSince.IsZero() || c.stuckAt != index {
		c.stuckAt = index
		c.stuckSince = time.Now()
	}
	if time.Since(c.stuckSince) < stuckAfter && !n.raft.Load().DiskStalled() {
		return ""
	}
	return fmt.Sprintf("node %s is stuck at log entry %d, behind the other nodes", n.self.ID, index)
}

// digestAt answers an inquiry. It returns "" if this node does not reach index in time.
func (n *Node) digestAt(ctx context.Context, index uint64) string {
	ctx, cancel := context.WithTimeout(ctx, digestTimeout)
	defer cancel()
	if index == 0 || n.awaitIndex(ctx, index) != nil {
		return ""
	}
	return n.machine.DigestAt(index)
}

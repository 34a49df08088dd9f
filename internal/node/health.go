package node

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/cluster"
)

const healthInterval = 100 * time.Millisecond

// watchHealth passes the replica's problems on to the services and to gRPC's health
// service, and logs when they come and go.
func (n *Node) watchHealth(ctx context.Context) {
	ticker := time.NewTicker(healthInterval)
	defer ticker.Stop()
	var logged cluster.Problems
	for {
		problems := n.updateHealth()
		n.logProblem(logged.Diverged, problems.Diverged, "")
		n.logProblem(logged.Disputed, problems.Disputed, "the node's state is no longer disputed")
		n.logProblem(logged.Disk, problems.Disk, "the disk takes writes again")
		n.logProblem(logged.Behind, problems.Behind, "the node is no longer stuck behind the others")
		logged = problems
		if problems.Diverged != "" {
			n.stopNATSRequests() // the other nodes take its share
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) updateHealth() cluster.Problems {
	n.healthMu.Lock()
	defer n.healthMu.Unlock()
	problems := n.cluster.Problems()
	n.services.Lifecycle.SetProblems(problems)
	n.grpc.SetServing(n.services.Lifecycle.Healthy() == nil)
	return problems
}

func (n *Node) logProblem(before, now, ended string) {
	switch {
	case before == "" && now != "":
		n.log.Error(now)
	case before != "" && now == "":
		n.log.Info(ended)
	}
}

func (n *Node) exportHealthGauges() {
	n.metrics.Flag("disk_writable", "Whether the node can write to its data folder.", func() bool { return n.cluster.Problems().Disk == "" })
	n.metrics.Flag("raft_state_differs", "Whether the node's state differs from another's, and no quorum shares it.", func() bool {
		problems := n.cluster.Problems()
		return problems.Diverged != "" || problems.Disputed != ""
	})
}

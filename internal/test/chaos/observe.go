package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	leaderPoll = 50 * time.Millisecond
	// A sleep of stallPoll that takes longer than stallLimit is a stall.
	stallPoll  = 20 * time.Millisecond
	stallLimit = 250 * time.Millisecond
)

func (e *environment) processes() (processes []*rig.Node) {
	for _, n := range e.nodes {
		processes = append(processes, n.Node)
	}
	return processes
}

func (n *node) diagnose(ctx context.Context) (*api.DiagnoseResponse, error) {
	found := &api.DiagnoseResponse{}
	return found, n.post(ctx, "/v1/node/diagnose", &api.DiagnoseRequest{}, found)
}

func replicaOf(found *api.DiagnoseResponse) history.Replica {
	return history.Replica{Node: found.GetNode(), Index: found.GetAppliedIndex(), Hash: found.GetStateHash()}
}

// recordEnd records each node's state, once all have applied the same log entries.
func (e *environment) recordEnd(ctx context.Context) error {
	var replicas []history.Replica
	err := rig.Until(ctx, func() error {
		replicas = nil
		for _, n := range e.nodes {
			dump := &api.DumpResponse{}
			err := n.post(ctx, "/v1/registry/dump", &api.DumpRequest{}, dump)
			found, diagnoseErr := n.diagnose(ctx)
			if err := errors.Join(err, diagnoseErr); err != nil {
				return err
			}
			replica := replicaOf(found)
			replica.Contests = contestsIn(dump)
			replicas = append(replicas, replica)
			if dump.GetStale() || replica.Index != replicas[0].Index {
				return fmt.Errorf("%s has not caught up", n.ID)
			}
		}
		return nil
	})
	e.history.Replicas = append(e.history.Replicas, replicas...)
	return err
}

// watchLeadership records the periods in which a node says that it is the leader.
func (e *environment) watchLeadership(ctx context.Context, n *node) {
	period := -1 // the index in Leaders of the period in progress
	for sleep(ctx, leaderPoll) {
		asking, cancel := context.WithTimeout(ctx, 4*leaderPoll)
		status := &api.ClusterStatusResponse{}
		err := n.post(asking, "/v1/cluster/status", &api.ClusterStatusRequest{Quick: true}, status)
		cancel()
		if err != nil || status.GetLeader() != n.ID {
			period = -1
			continue
		}
		e.mu.Lock()
		if period < 0 {
			period = len(e.history.Leaders)
			e.history.Leaders = append(e.history.Leaders, history.Leader{Span: e.since(e.now()), Node: n.ID})
		}
		e.history.Leaders[period].End = e.now()
		e.mu.Unlock()
	}
}

// latestLeader returns the node that was last heard to lead. Unlike asking the nodes, it
// works while a fault keeps them from agreeing.
func (e *environment) latestLeader(ctx context.Context) (leader *node, _ error) {
	err := rig.Until(ctx, func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		if len(e.history.Leaders) == 0 {
			return errors.New("no node has been the leader")
		}
		latest := slices.MaxFunc(e.history.Leaders, func(a, b history.Leader) int { return cmp.Compare(a.End, b.End) })
		leader = e.nodes[slices.IndexFunc(e.nodes, func(n *node) bool { return n.ID == latest.Node })]
		return nil
	})
	return leader, err
}

// watchStalls records when the machine does not let the tool run. All links pass
// through the tool, so a stall holds up every shard as a fault would.
func (e *environment) watchStalls(ctx context.Context) {
	for start := e.now(); sleep(ctx, stallPoll); start = e.now() {
		slept := e.since(start)
		if slept.End-slept.Start > stallLimit {
			record(e.recorder, &e.history.Stalls, slept)
		}
	}
}

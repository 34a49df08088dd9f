package services

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/fsm"
)

const nodeID = "n1"

// loneCluster is a cluster of one node that applies each command at once, to the real state machine.
type loneCluster struct {
	*fsm.FSM
	// noLeader makes writes fail, and reads stale.
	noLeader atomic.Bool
	// behind makes the node know that it lacks writes.
	behind atomic.Bool

	applying sync.Mutex
}

// Propose applies a command as the next entry of the log.
func (c *loneCluster) Propose(_ context.Context, command fsm.Command) (fsm.Result, error) {
	if c.noLeader.Load() {
		return fsm.Result{}, &cluster.Error{Code: cluster.Unavailable, Message: "no leader"}
	}
	data, err := command.Encode()
	if err != nil {
		return fsm.Result{}, err
	}
	c.applying.Lock()
	defer c.applying.Unlock()
	result, _ := c.Apply(&raft.Log{Index: c.State().Index + 1, Data: data}).(fsm.Result)
	return result, nil
}

func (c *loneCluster) CatchUp(context.Context) bool { return !c.noLeader.Load() }

func (c *loneCluster) Behind() bool { return c.behind.Load() }

// RequireFormat succeeds, since the only member reads every format.
func (*loneCluster) RequireFormat(context.Context, int) error { return nil }

func (*loneCluster) ID() string { return nodeID }

func (*loneCluster) ClusterID() string { return "test" }

func (*loneCluster) Leader() string { return nodeID }

func (*loneCluster) Members() []cluster.Status {
	return []cluster.Status{{Member: fsm.Member{ID: nodeID}, Voter: true, Healthy: true}}
}

func (c *loneCluster) Status(context.Context) []cluster.Status { return c.Members() }

// Remove refuses, as a cluster of one does.
func (*loneCluster) Remove(context.Context, string, fsm.Stamp) error {
	return &cluster.Error{Code: cluster.Refused, Message: "there is no other member"}
}

// StepDown refuses, as a cluster of one does.
func (*loneCluster) StepDown(context.Context) (string, error) {
	return "", &cluster.Error{Code: cluster.Refused, Message: "there is no other member"}
}

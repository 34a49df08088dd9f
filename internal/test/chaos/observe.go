package chaos

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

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

// awaitHealthy waits until the three nodes are healthy voters and the only members,
// and reach Redis and NATS.
func (e *environment) awaitHealthy(ctx context.Context) error {
	group, waiting := errgroup.WithContext(ctx)
	for _, n := range e.nodes {
		group.Go(func() error {
			if err := n.AwaitReady(waiting); err != nil {
				return err
			}
			return rig.Until(waiting, func() error { return e.checkHealthy(waiting, n) })
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := rig.AwaitLeader(ctx, e.processes())
	return err
}

func (e *environment) checkHealthy(ctx context.Context, n *node) error {
	status, err := n.Status(ctx, false)
	if err != nil {
		return err
	}
	for _, member := range status.GetMembers() {
		if !member.GetHealthy() || !member.GetVoter() {
			return fmt.Errorf("%s finds %v", n.ID, member)
		}
	}
	// A read that is not stale shows that the node follows the leader's log.
	read := &api.GetRPCResponse{}
	if err := n.post(ctx, "/v1/rpcs/get", &api.GetRPCRequest{Id: 1}, read); err != nil || read.GetStale() {
		return errors.Join(fmt.Errorf("%s cannot catch up", n.ID), err)
	}
	replica, err := diagnose(ctx, n)
	if err == nil {
		record(e.recorder, &e.history.Replicas, replica)
	}
	return err
}

func diagnose(ctx context.Context, n *node) (history.Replica, error) {
	found := &api.DiagnoseResponse{}
	err := n.post(ctx, "/v1/node/diagnose", &api.DiagnoseRequest{}, found)
	if err == nil && (found.GetStoreError() != "" || !found.GetBusConnected()) {
		err = fmt.Errorf("%s finds %v", n.ID, found)
	}
	return history.Replica{Node: n.ID, Index: found.GetAppliedIndex(), Hash: found.GetStateHash()}, err
}

// recordEnd records each node's state, once all have applied the same log entries.
func (e *environment) recordEnd(ctx context.Context) error {
	var replicas []history.Replica
	err := rig.Until(ctx, func() error {
		replicas = nil
		for _, n := range e.nodes {
			dump := &api.DumpResponse{}
			err := n.post(ctx, "/v1/registry/dump", &api.DumpRequest{}, dump)
			replica, diagnoseErr := diagnose(ctx, n)
			if err := errors.Join(err, diagnoseErr); err != nil {
				return err
			}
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

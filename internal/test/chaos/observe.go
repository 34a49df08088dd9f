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
	stallPoll, stallLimit = 20 * time.Millisecond, 250 * time.Millisecond
)

func (w *world) processes() (processes []*rig.Node) {
	for _, n := range w.nodes {
		processes = append(processes, n.Node)
	}
	return processes
}

// settle waits until the three nodes are healthy voters, alone in their cluster,
// and reach Redis and NATS.
func (w *world) settle(ctx context.Context) error {
	group, waiting := errgroup.WithContext(ctx)
	for _, n := range w.nodes {
		group.Go(func() error {
			if err := n.AwaitReady(waiting); err != nil {
				return err
			}
			return rig.Until(waiting, func() error { return w.whole(waiting, n) })
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := rig.AwaitLeader(ctx, w.processes())
	return err
}

func (w *world) whole(ctx context.Context, n *node) error {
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
		record(w.recorder, &w.history.Replicas, replica)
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

// recordEnd notes what each node holds once the log has come to rest.
func (w *world) recordEnd(ctx context.Context) error {
	var replicas []history.Replica
	err := rig.Until(ctx, func() error {
		replicas = nil
		for _, n := range w.nodes {
			dump := &api.DumpResponse{}
			err := n.post(ctx, "/v1/registry/dump", &api.DumpRequest{}, dump)
			replica, diagnoseErr := diagnose(ctx, n)
			if err := errors.Join(err, diagnoseErr); err != nil {
				return err
			}
			replica.Contests = contestsIn(dump)
			if replicas = append(replicas, replica); dump.GetStale() || replica.Index != replicas[0].Index {
				return fmt.Errorf("%s has not caught up", n.ID)
			}
		}
		return nil
	})
	w.history.Replicas = append(w.history.Replicas, replicas...)
	return err
}

// watchLead notes when a node says that it leads.
func (w *world) watchLead(ctx context.Context, n *node) {
	for spell := -1; pause(ctx, leaderPoll); {
		asking, cancel := context.WithTimeout(ctx, 4*leaderPoll)
		status := &api.ClusterStatusResponse{}
		err := n.post(asking, "/v1/cluster/status", &api.ClusterStatusRequest{Quick: true}, status)
		cancel()
		if err != nil || status.GetLeader() != n.ID {
			spell = -1
			continue
		}
		w.mu.Lock()
		if spell < 0 {
			spell = len(w.history.Leaders)
			w.history.Leaders = append(w.history.Leaders, history.Leader{Span: w.since(w.now()), Node: n.ID})
		}
		w.history.Leaders[spell].End = w.now()
		w.mu.Unlock()
	}
}

// watchStalls notes when the machine does not let the tool run. All links pass
// through the tool, so a stall holds up every shard as a fault would.
func (w *world) watchStalls(ctx context.Context) {
	for start := w.now(); pause(ctx, stallPoll); start = w.now() {
		slept := w.since(start)
		if slept.End-slept.Start > stallLimit {
			record(w.recorder, &w.history.Stalls, slept)
		}
	}
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const (
	joinPause = 100 * time.Millisecond
	// voteWait bounds how long a node that is due a vote delays its readiness.
	voteWait = 3 * time.Second
)

var errLone = errorf(Refused, "a node that keeps player state in memory cannot be part of a larger cluster; give every node --redis")

// Start founds, joins or rejoins a cluster, and returns once the node has caught
// up. A member waits for a leader for as long as ctx allows.
func (n *Node) Start(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.life, cancel)()
	if err := n.start(ctx); err != nil {
		if n.Err() != nil {
			return n.Err()
		}
		return err
	}
	n.tasks.Go(n.watchStanding)
	return nil
}

func (n *Node) start(ctx context.Context) error {
	if n.config.Lone && n.config.Seeds != nil {
		return errLone
	}
	enter := n.resume
	if n.ClusterID() == "" {
		enter = n.enter
	}
	if err := enter(ctx); err != nil {
		return err
	}
	if err := n.bootstrapIfFounding(); err != nil {
		return err
	}
	if err := n.startRaft(); err != nil {
		return err
	}
	if n.config.Lone && len(n.servers()) > 1 {
		return errLone
	}
	if err := n.persist(ctx, "waiting for a leader", n.announce); err != nil {
		return err
	}
	if err := n.persist(ctx, "catching up", n.catchUpOnce); err != nil {
		return err
	}
	n.caughtUp.Store(true)
	// Whoever starts three nodes and then kills one expects the rest to go on.
	due, cancel := context.WithTimeout(ctx, voteWait)
	defer cancel()
	for voters := n.voters(); len(voters) < maxVoters && !slices.Contains(voters, n.self.ID) && pause(due, retryPause); {
		voters = n.voters()
	}
	return ctx.Err()
}

// persist repeats try until it succeeds, is refused, or ctx ends. It says what
// it is waiting for every few seconds.
func (n *Node) persist(ctx context.Context, waitingFor string, try func(context.Context) error) error {
	var last error
	for nextWord := time.Now().Add(2 * time.Second); ; {
		err := try(ctx)
		if err == nil || codeOf(err) == Refused {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !pause(ctx, joinPause) {
			return fmt.Errorf("gave up %s: %w", waitingFor, last)
		}
		if time.Now().After(nextWord) {
			n.log.Warn(waitingFor, "because", err)
			nextWord = time.Now().Add(10 * time.Second)
		}
	}
}

// resume checks a member that restarts, before it takes part in Raft or writes
// its cluster's id to a store that may be the wrong one.
func (n *Node) resume(ctx context.Context) error {
	owner, err := n.config.Store.Owner(ctx)
	if err != nil {
		return err
	}
	ours := owner == n.ClusterID()
	if !ours && owner != "" && !n.config.NewCluster && !slices.Contains(n.folder.identity.Formerly, owner) {
		return errorf(Refused, "this Redis belongs to cluster %s, but data folder %s to cluster %s; check --redis and --redis-prefix, "+
			"or empty the folder and --join, or take the Redis over with --new-cluster", owner, n.config.DataDir, n.ClusterID())
	}
	n.ownsStore.Store(ours)
	if _, err := n.vetters(ctx); codeOf(err) == Refused {
		return err
	}
	return n.claimStore(ctx, owner, n.ClusterID())
}

func (n *Node) claimStore(ctx context.Context, old, clusterID string) error {
	owner, err := n.config.Store.SwapOwner(ctx, old, clusterID)
	if err != nil {
		return err
	}
	if owner != clusterID {
		return errStoreTaken(owner)
	}
	n.ownsStore.Store(true)
	return nil
}

func errStoreTaken(owner string) error {
	return errorf(Refused, "this Redis already belongs to cluster %s; use --join to enter that cluster, or --new-cluster if it is gone for good", owner)
}

// settleIn records which cluster the node belongs to.
func (n *Node) settleIn(clusterID string, founding bool) error {
	n.folder.identity = identity{NodeID: n.self.ID, Instance: n.self.Instance, ClusterID: clusterID, Founding: founding}
	if err := n.folder.identity.write(n.folder.dir); err != nil {
		return errorf(Refused, "cannot write to data folder %s: %v", n.folder.dir, err)
	}
	n.clusterID.Store(&clusterID)
	n.ownsStore.Store(true)
	return nil
}

func (n *Node) bootstrapIfFounding() error {
	f := n.folder
	if !f.identity.Founding {
		return nil
	}
	_, offline := raft.NewInmemTransport("")
	err := raft.BootstrapCluster(n.config.raftConfig(n.self.ID), f.log, f.log, f.snapshots, offline, soleVoter(n.self.ID))
	if err != nil && !errors.Is(err, raft.ErrCantBootstrap) {
		return err
	}
	f.identity.Founding = false
	return f.identity.write(f.dir)
}

func soleVoter(id string) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{Suffrage: raft.Voter, ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
}

// watchStanding notices a Redis that was emptied or taken over, and a removal.
func (n *Node) watchStanding() {
	for known := n.ClusterID(); pause(n.life, time.Second); {
		if owner, err := n.config.Store.SwapOwner(n.life, "", n.ClusterID()); err == nil && owner != known {
			if known = owner; owner != n.ClusterID() {
				n.log.Error("another cluster has taken this Redis over", "cluster", owner)
			}
		}
		if n.Leader() != "" {
			continue
		}
		if slices.ContainsFunc(each(n.others(), n.greeter(n.life)), func(r report) bool { return r.Disowns }) {
			n.end(ErrRemoved)
		}
	}
}

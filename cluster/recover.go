package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/cluster/internal/raftguard"
	"github.com/shardwarden/shardwarden/cluster/internal/storage"
	"github.com/shardwarden/shardwarden/cluster/internal/wait"
	"github.com/shardwarden/shardwarden/fsm"
)

// Recovery reports what [Recover] did.
type Recovery struct {
	NodeID, ClusterID string
	// Dropped lists the former members. They can join again with empty folders.
	Dropped []string
	State   *fsm.State
}

// Recover is for a cluster that has lost its quorum for good. It makes the stopped node
// in dir the only member, with everything that its log holds. It fails if any member
// is still running.
//
// The cluster gets a new id, so that a former member that comes back cannot mix its log
// with the new one.
func Recover(ctx context.Context, dir string, logger *slog.Logger) (recovery Recovery, err error) {
	// storage.Open would create a folder that is not there.
	if stored, err := storage.ReadIdentity(dir); err == nil && stored.ClusterID == "" {
		return recovery, fmt.Errorf("%s is not the data folder of a member", dir)
	}
	var halted error
	machine := fsm.New(func(cause error) { halted = cause })
	f, err := storage.Open(dir, machine, raftguard.NewLogger(logger))
	if err != nil {
		return recovery, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()

	identity := f.Identity
	recovery = Recovery{NodeID: identity.NodeID, ClusterID: randomID()}
	members := (&addressBook{machine: machine, folder: f}).all()
	running := wait.All(members, func(member fsm.Member) bool { return isRunning(ctx, identity.ClusterID, member) })
	for i, member := range members {
		if running[i] {
			return recovery, fmt.Errorf("node %s is still running at %s; stop every node first", member.ID, member.HTTPAddress)
		}
		if member.ID != identity.NodeID {
			recovery.Dropped = append(recovery.Dropped, member.ID)
		}
	}

	// The id changes before the members do. A crash between the two then leaves no second
	// leader of the old cluster, and Recover can simply run again.
	identity.FormerClusterIDs = append(identity.FormerClusterIDs, identity.ClusterID)
	identity.ClusterID = recovery.ClusterID
	if err := f.SetIdentity(identity); err != nil {
		return recovery, err
	}
	_, offline := raft.NewInmemTransport("")
	config := Config{Logger: logger}.withDefaults().raftConfig(identity.NodeID)
	err = storage.CatchPanic(func() error {
		return raft.RecoverCluster(config, machine, f.Log, f.Log, f.Snapshots, offline, soleVoter(identity.NodeID))
	})
	recovery.State = machine.State()
	return recovery, errors.Join(err, halted)
}

// isRunning reports whether member answers, if only to ask for the cluster secret.
func isRunning(ctx context.Context, clusterID string, member fsm.Member) bool {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var pool peerPool
	defer pool.close()
	_, err := opReport.call(ctx, &pool, peer{member.RaftAddress, addressee(clusterID, member.ID)}, inquiry{})
	failure, ok := errors.AsType[*Error](err)
	return err == nil || (ok && failure.wrongSecret)
}

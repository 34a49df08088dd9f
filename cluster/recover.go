package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/fsm"
)

// Recovery reports what [Recover] did.
type Recovery struct {
	NodeID, ClusterID string
	// Dropped lists the former members. They can join again with empty folders.
	Dropped []string
	State   *fsm.State
}

// Recover makes the stopped node in dir the only member of its cluster, with all
// that its log holds. The cluster gets a new id, so that a former member that
// comes back cannot mix its history with the new one.
func Recover(ctx context.Context, dir string, logger *slog.Logger) (recovery Recovery, err error) {
	if stored, err := readIdentity(dir); err == nil && stored.ClusterID == "" {
		return recovery, fmt.Errorf("%s is not the data folder of a member", dir)
	}
	var halted error
	machine := fsm.New(func(cause error) { halted = cause })
	f, err := openFolder(dir, machine, newRaftLogger(logger))
	if err != nil {
		return recovery, err
	}
	defer func() { err = errors.Join(err, f.log.Close()) }()

	id := f.identity.NodeID
	recovery = Recovery{NodeID: id, ClusterID: randomID()}
	var pool peerPool
	defer pool.close()
	former := (&addressBook{machine: machine, folder: f}).all()
	for i, running := range each(former, func(member fsm.Member) bool {
		asking, cancel := context.WithTimeout(ctx, peerTimeout)
		defer cancel()
		_, err := opHello.ask(asking, &pool, peer{member.RaftAddress, addressee(f.identity.ClusterID, member.ID)}, fsm.Member{})
		// A node that asks for a secret is running too.
		failure, _ := errors.AsType[*Error](err)
		return err == nil || (failure != nil && failure.mismatch)
	}) {
		if running {
			return recovery, fmt.Errorf("node %s is still running at %s; stop every node first", former[i].ID, former[i].HTTPAddress)
		}
		if former[i].ID != id {
			recovery.Dropped = append(recovery.Dropped, former[i].ID)
		}
	}

	// The id changes first: a crash in between then leaves no second leader of
	// the old cluster, and the command can simply run again.
	f.identity.Formerly = append(f.identity.Formerly, f.identity.ClusterID)
	f.identity.ClusterID = recovery.ClusterID
	if err := f.identity.write(dir); err != nil {
		return recovery, err
	}
	_, offline := raft.NewInmemTransport("")
	config := Config{Logger: logger}.withDefaults().raftConfig(id)
	err = unpanic(func() error {
		return raft.RecoverCluster(config, machine, f.log, f.log, f.snapshots, offline, soleVoter(id))
	})
	recovery.State = machine.State()
	return recovery, errors.Join(err, halted)
}

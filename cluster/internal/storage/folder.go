// Package storage opens and checks a node's data folder:
//
//	node.json    the [Identity]: which node and cluster the data belongs to
//	raft.db      Raft's log, term and vote, in bbolt
//	snapshots/   the two newest snapshots
//
// Raft and bbolt check little when they open their files. They meet damage
// later, and panic or carry on with wrong data. So [Open] reads the whole folder
// first, and fails with an error that tells the operator what to do. All that it
// trusts has a checksum, stored so that the released version can still use the folder.
//
// The lock on raft.db keeps other processes out. A folder's Log and Snapshots are
// safe for concurrent use. Only [Folder.SetIdentity] changes a field after Open.
package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/shardwarden/shardwarden/fsm"
)

const (
	logFile = "raft.db"
	// lockTimeout gives a process that is just exiting time to release the folder.
	lockTimeout = time.Second
)

// A Folder is a node's data on disk, open and locked.
type Folder struct {
	Dir       string
	Identity  Identity
	Log       Log
	Snapshots *SnapshotStore

	// Members holds the latest record of each member that Open found, committed or
	// not. Raft needs their addresses before it can learn what was committed.
	Members map[string]fsm.Member
	// LastIndex is where the log ended when it was opened.
	LastIndex uint64
	// SnapshotIndex is the index of the snapshot that Open restored, or 0.
	SnapshotIndex uint64
}

// Open creates dir if need be, locks it, checks everything in it, and restores its
// newest snapshot into machine.
func Open(dir string, machine *fsm.FSM, logger hclog.Logger) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use data folder %s: %w", dir, err)
	}
	f := &Folder{Dir: dir, Members: map[string]fsm.Member{}}
	err := CatchPanic(func() error { return f.load(machine, logger) })
	if err == nil {
		return f, nil
	}
	if f.Log != nil {
		_ = f.Log.Close() // the first error says more
	}
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("data folder %s is locked: another node is using it", dir)
	case errors.Is(err, fsm.ErrNewerFormat), errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot use data folder %s: %w", dir, err)
	}
	// An operator must not be told to replace a folder that only lacks room.
	if !errors.Is(err, syscall.ENOSPC) {
		probeErr := f.Probe()
		if probeErr == nil {
			return nil, f.Damaged(err)
		}
		err = probeErr
	}
	return nil, fmt.Errorf("cannot write to data folder %s: %w", dir, err)
}

// Close releases the folder.
func (f *Folder) Close() error { return f.Log.Close() }

// Damaged returns the error that tells an operator to replace the folder.
func (f *Folder) Damaged(cause error) error {
	return fmt.Errorf("data folder %s is damaged (%w); move it away, then join the cluster again or restore a backup", f.Dir, cause)
}

// CatchPanic calls run, and returns as an error any panic or memory fault that a
// damaged file causes in Raft or bbolt.
func CatchPanic(run func() error) (err error) {
	previous := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(previous)
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return run()
}

func (f *Folder) load(machine *fsm.FSM, logger hclog.Logger) (err error) {
	f.Identity, err = ReadIdentity(f.Dir)
	if err != nil {
		return err
	}
	log, err := f.openLog()
	if err != nil {
		return err
	}
	f.Log = log
	files, err := raft.NewFileSnapshotStoreWithLogger(f.Dir, keptSnapshots, logger)
	if err != nil {
		return err
	}
	f.Snapshots = &SnapshotStore{FileSnapshotStore: files, dir: filepath.Join(f.Dir, snapshotsDir), log: log}
	used, err := raft.HasExistingState(f.Log, f.Log, f.Snapshots)
	if err != nil {
		return err
	}
	if used && f.Identity.ClusterID == "" {
		return fmt.Errorf("%s is missing", identityFile)
	}
	if err := f.restoreSnapshot(machine); err != nil {
		return err
	}
	if err := f.scanLog(); err != nil {
		return err
	}
	if err := f.checkNoSnapshotIsLost(); err != nil {
		return err
	}
	return f.tidy()
}

// tidy removes what a crash has left behind, and adds the checksums that the released
// version does not write.
func (f *Folder) tidy() error {
	if f.Identity.ClusterID != "" && f.Identity.Checksum == "" {
		if err := f.SetIdentity(f.Identity); err != nil {
			return err
		}
	}
	return errors.Join(
		os.RemoveAll(filepath.Join(f.Dir, logFile+shrinkSuffix)),
		f.Snapshots.removeUnfinished(),
		f.Snapshots.addMissingChecksums(),
	)
}

// openLog creates the log of a new node, and checks the pages of a member's.
func (f *Folder) openLog() (*boltLog, error) {
	path := filepath.Join(f.Dir, logFile)
	if f.Identity.ClusterID != "" {
		info, err := os.Stat(path)
		if err != nil || info.Size() == 0 {
			return nil, fmt.Errorf("%s is missing or empty", logFile)
		}
		if err := CatchPanic(func() error { return checkPages(path) }); err != nil {
			return nil, fmt.Errorf("%s: %w", logFile, err)
		}
	}
	log, err := openBoltLog(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", logFile, err)
	}
	return log, nil
}

// scanLog checks every entry, and collects the records of members. It also checks
// the entries that the snapshot covers, because a follower may still be sent them.
func (f *Folder) scanLog() error {
	first, err := f.Log.FirstIndex()
	if err != nil {
		return err
	}
	f.LastIndex, err = f.Log.LastIndex()
	if err != nil {
		return err
	}
	if f.LastIndex == 0 && f.SnapshotIndex == 0 && len(f.Identity.FormerClusterIDs) > 0 {
		return errors.New("the snapshot of its recovery is missing")
	}
	// Starting right after the snapshot, at the latest, finds a gap between it and the log.
	start := min(max(first, 1), f.SnapshotIndex+1)
	var lastTerm uint64
	for index := start; index <= f.LastIndex; index++ {
		command, term, err := f.readCommand(index)
		lastTerm = max(lastTerm, term)
		if index <= f.SnapshotIndex && (err == nil || errors.Is(err, raft.ErrLogNotFound)) {
			continue
		}
		if err != nil {
			return fmt.Errorf("log entry %d: %w", index, err)
		}
		if member := command.PutMember; member != nil {
			f.Members[member.ID] = *member
		}
		delete(f.Members, command.RemoveMember)
	}
	return f.checkTerm(lastTerm)
}

// readCommand returns the zero command for an entry of Raft's own.
func (f *Folder) readCommand(index uint64) (_ fsm.Command, term uint64, _ error) {
	var entry raft.Log
	if err := f.Log.GetLog(index, &entry); err != nil || entry.Type != raft.LogCommand {
		return fsm.Command{}, entry.Term, err
	}
	command, err := fsm.DecodeCommand(entry.Data)
	return command, entry.Term, err
}

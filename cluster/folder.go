package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/shardwarden/shardwarden/fsm"
)

const (
	logFile       = "raft.db"
	keptSnapshots = 2
	// lockWait lets a process that is just exiting release the folder.
	lockWait = time.Second
)

// A finished snapshot is named by its term, its index and the time.
var snapshotName = regexp.MustCompile(`^\d+-\d+-\d+$`)

// A folder is a node's data on disk, open and locked.
type folder struct {
	dir       string
	identity  identity
	log       *logStore
	snapshots *raft.FileSnapshotStore

	// members is the latest record of each in the log, which ends at lastIndex.
	// Raft needs their addresses before it can learn what was committed.
	members   map[string]fsm.Member
	lastIndex uint64
	// snapshotIndex is that of the snapshot that was restored, or 0.
	snapshotIndex uint64
}

// openFolder checks everything in dir, and restores its newest snapshot into
// machine. Raft itself would meet a damaged entry later, and panic.
func openFolder(dir string, machine *fsm.FSM, logger hclog.Logger) (*folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot use data folder %s: %w", dir, err)
	}
	f := &folder{dir: dir, members: map[string]fsm.Member{}}
	err := unpanic(func() error { return f.open(machine, logger) })
	if err == nil {
		return f, nil
	}
	if f.log != nil {
		_ = f.log.Close() // the first error says more
	}
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("data folder %s is locked: another node is using it", dir)
	case errors.Is(err, fsm.ErrNewerFormat), errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("cannot use data folder %s: %w", dir, err)
	default:
		return nil, f.damaged(err)
	}
}

func (f *folder) damaged(cause error) error {
	return fmt.Errorf("data folder %s is damaged (%w); move it away, then join the cluster again or restore a backup", f.dir, cause)
}

// unpanic turns the panics and memory faults that a damaged file causes in the
// libraries into an error.
func unpanic(run func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return run()
}

func (f *folder) open(machine *fsm.FSM, logger hclog.Logger) (err error) {
	if f.identity, err = readIdentity(f.dir); err != nil {
		return err
	}
	path := filepath.Join(f.dir, logFile)
	if f.identity.ClusterID != "" {
		if info, err := os.Stat(path); err != nil || info.Size() == 0 {
			return fmt.Errorf("%s is missing or empty", logFile)
		}
		if err := unpanic(func() error { return checkPages(path) }); err != nil {
			return fmt.Errorf("%s: %w", logFile, err)
		}
	}
	bolt, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{Timeout: lockWait}})
	if err != nil {
		return fmt.Errorf("%s: %w", logFile, err)
	}
	f.log = &logStore{bolt}
	if f.snapshots, err = raft.NewFileSnapshotStoreWithLogger(f.dir, keptSnapshots, logger); err != nil {
		return err
	}
	used, err := f.used()
	if err != nil {
		return err
	}
	if used && f.identity.ClusterID == "" {
		return fmt.Errorf("%s is missing", identityFile)
	}
	if f.snapshotIndex, err = f.restoreSnapshot(machine); err != nil {
		return err
	}
	return f.readLog()
}

func (f *folder) used() (bool, error) {
	return raft.HasExistingState(f.log, f.log, f.snapshots)
}

// restoreSnapshot returns the index of the newest snapshot, or 0.
func (f *folder) restoreSnapshot(machine *fsm.FSM) (uint64, error) {
	list, err := f.listSnapshots()
	if err != nil || len(list) == 0 {
		return 0, err
	}
	_, source, err := f.snapshots.Open(list[0].ID)
	if err == nil {
		err = errors.Join(machine.Restore(source), source.Close())
	}
	if err != nil {
		return 0, fmt.Errorf("snapshot %s: %w", list[0].ID, err)
	}
	for _, member := range machine.State().Members {
		f.members[member.ID] = member
	}
	return list[0].Index, f.dropReplaced(list[0])
}

// dropReplaced completes the installation of a snapshot that a crash cut short.
// Unless the log leads up to the snapshot, its entries before that may be stale.
func (f *folder) dropReplaced(snapshot *raft.SnapshotMeta) error {
	var entry raft.Log
	err := f.log.GetLog(snapshot.Index, &entry)
	if errors.Is(err, raft.ErrLogNotFound) || (err == nil && entry.Term != snapshot.Term) {
		return f.log.DeleteRange(0, snapshot.Index)
	}
	return nil // readLog reports a damaged entry
}

// listSnapshots fails where Raft would pass over a snapshot that it cannot read,
// and so forget all that the log no longer holds.
func (f *folder) listSnapshots() ([]*raft.SnapshotMeta, error) {
	list, err := f.snapshots.List()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Join(f.dir, "snapshots"))
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !snapshotName.MatchString(entry.Name()) })
	if len(list) < min(len(entries), keptSnapshots) {
		return nil, errors.New("a snapshot's meta.json is missing or broken")
	}
	return list, err
}

// readLog also checks the entries that the snapshot covers: a follower may yet
// be sent them.
func (f *folder) readLog() error {
	first, err := f.log.FirstIndex()
	if err != nil {
		return err
	}
	if f.lastIndex, err = f.log.LastIndex(); err != nil {
		return err
	}
	if f.lastIndex == 0 && f.snapshotIndex == 0 && len(f.identity.Formerly) > 0 {
		return errors.New("the snapshot of its recovery is missing")
	}
	for index := min(max(first, 1), f.snapshotIndex+1); index <= f.lastIndex; index++ {
		command, err := f.readEntry(index)
		switch {
		case index <= f.snapshotIndex && (err == nil || errors.Is(err, raft.ErrLogNotFound)):
			continue
		case err != nil:
			return fmt.Errorf("log entry %d: %w", index, err)
		case command.PutMember != nil:
			f.members[command.PutMember.ID] = *command.PutMember
		}
		delete(f.members, command.RemoveMember)
	}
	return nil
}

// readEntry returns the zero command for an entry of Raft's own.
func (f *folder) readEntry(index uint64) (command fsm.Command, err error) {
	var entry raft.Log
	if err := f.log.GetLog(index, &entry); err != nil || entry.Type != raft.LogCommand {
		return command, err
	}
	return fsm.DecodeCommand(entry.Data)
}

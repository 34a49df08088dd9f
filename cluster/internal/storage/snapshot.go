package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/shardwarden/shardwarden/fsm"
)

const keptSnapshots = 2

// A finished snapshot is named by its term, its index and the time.
var snapshotName = regexp.MustCompile(`^\d+-\d+-\d+$`)

// restoreSnapshot loads the newest snapshot, if there is one, into machine.
func (f *Folder) restoreSnapshot(machine *fsm.FSM) error {
	snapshots, err := f.listSnapshots()
	if err != nil || len(snapshots) == 0 {
		return err
	}
	newest := snapshots[0]
	_, source, err := f.Snapshots.Open(newest.ID)
	if err == nil {
		err = errors.Join(machine.Restore(source), source.Close())
	}
	if err != nil {
		return fmt.Errorf("snapshot %s: %w", newest.ID, err)
	}
	for _, member := range machine.State().Members {
		f.Members[member.ID] = member
	}
	f.SnapshotIndex = newest.Index
	return f.dropStaleEntries(newest)
}

// listSnapshots fails if a snapshot is unreadable. Raft would skip it, and so lose
// everything that has been compacted out of the log.
func (f *Folder) listSnapshots() ([]*raft.SnapshotMeta, error) {
	readable, err := f.Snapshots.List()
	if err != nil {
		return nil, err
	}
	// The older one too: damage may be what made it the older one.
	for _, meta := range readable {
		if err := f.Snapshots.checkMeta(meta); err != nil {
			return nil, fmt.Errorf("snapshot %.64q: %w", meta.ID, err)
		}
	}
	onDisk, err := os.ReadDir(f.Snapshots.dir)
	onDisk = slices.DeleteFunc(onDisk, func(entry fs.DirEntry) bool { return !snapshotName.MatchString(entry.Name()) })
	if len(readable) < min(len(onDisk), keptSnapshots) {
		return nil, errors.New("a snapshot's meta.json is missing or broken")
	}
	return readable, err
}

// recordSnapshot notes that the log may lack the entries up to index.
func (l *boltLog) recordSnapshot(index uint64) error {
	return l.update(func(tx *bbolt.Tx) error {
		stable := tx.Bucket(stableBucket)
		newest := max(index, decodeUint64(stable.Get([]byte(snapshotIndexKey))))
		return stable.Put([]byte(snapshotIndexKey), encodeUint64(newest))
	})
}

// checkNoSnapshotIsLost is for an empty log, in which a lost snapshot leaves no gap.
func (f *Folder) checkNoSnapshotIsLost() error {
	recorded, err := f.Log.GetUint64([]byte(snapshotIndexKey))
	if err == nil && recorded > max(f.SnapshotIndex, f.LastIndex) {
		return fmt.Errorf("the snapshot up to entry %d is missing", recorded)
	}
	return err
}

// dropStaleEntries completes the installation of a snapshot that a crash interrupted.
// Unless the log holds the snapshot's last entry, the entries before it may be stale.
func (f *Folder) dropStaleEntries(snapshot *raft.SnapshotMeta) error {
	var entry raft.Log
	err := f.Log.GetLog(snapshot.Index, &entry)
	if errors.Is(err, raft.ErrLogNotFound) || (err == nil && entry.Term != snapshot.Term) {
		return f.Log.DeleteRange(0, snapshot.Index)
	}
	return nil // scanLog reports a damaged entry
}

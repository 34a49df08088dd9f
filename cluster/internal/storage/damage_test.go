package storage

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func takeSnapshot(t *testing.T, f *Folder, index uint64) {
	t.Helper()
	servers := raft.Configuration{Servers: []raft.Server{
		{Suffrage: raft.Voter, ID: "n1", Address: "n1"}, {Suffrage: raft.Nonvoter, ID: "n2", Address: "n2"},
	}}
	_, transport := raft.NewInmemTransport("")
	sink, err := f.Snapshots.Create(raft.SnapshotVersionMax, index, 2, servers, 3, transport)
	testkit.Must(t, err)
	snapshot, err := fsm.New(nil).Snapshot()
	testkit.Must(t, err)
	testkit.Must(t, snapshot.Persist(sink))
}

// usedFolder returns a closed folder with entries up to 8, a vote, and a snapshot at 5.
func usedFolder(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	f, err := open(dir)
	testkit.Must(t, err)
	testkit.Must(t, f.SetIdentity(Identity{NodeID: "n1", Instance: "i1", ClusterID: "c2", FormerClusterIDs: []string{"c1"}}))
	testkit.Must(t, f.Log.SetUint64([]byte(termKey), 6))
	testkit.Must(t, f.Log.SetUint64([]byte(voteTermKey), 4))
	testkit.Must(t, f.Log.Set([]byte(voteKey), []byte("n2")))
	for index := range uint64(8) {
		testkit.Must(t, f.Log.StoreLog(&raft.Log{Index: index + 1, Term: 2, Type: raft.LogNoop}))
	}
	takeSnapshot(t, f, 5)
	testkit.Must(t, f.Close())
	return dir
}

// trusted opens a folder, and describes all that Raft would take from it.
func trusted(t *testing.T, dir string) (string, error) {
	t.Helper()
	f, err := open(dir)
	if err != nil {
		return "", err
	}
	defer func() { testkit.Must(t, f.Close()) }()
	snapshots, err := f.Snapshots.List()
	testkit.Must(t, err)
	description := fmt.Sprint(f.Identity, f.LastIndex)
	for _, meta := range snapshots {
		description += fmt.Sprint(*meta)
	}
	for _, key := range sealedKeys {
		description += fmt.Sprint(f.Log.Get([]byte(key)))
	}
	return description, nil
}

func find(t *testing.T, dir, pattern string) (path string, content []byte) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	if len(paths) != 1 {
		t.Fatalf("%s matches %q: %v", pattern, paths, err)
	}
	content, err = os.ReadFile(paths[0])
	testkit.Must(t, err)
	return paths[0], content
}

// flipEach flips a bit at each offset in turn. The folder must be refused, or be as it was.
func flipEach(t *testing.T, dir, pattern string, offsets func(content []byte) []int) {
	t.Helper()
	want, err := trusted(t, dir)
	testkit.Must(t, err)
	path, whole := find(t, dir, pattern)
	refused := 0
	for _, offset := range offsets(whole) {
		altered := slices.Clone(whole)
		altered[offset] ^= 1
		testkit.Must(t, os.Remove(path)) // bbolt keeps its lock on a file that made it panic
		testkit.Must(t, os.WriteFile(path, altered, 0o600))
		got, err := trusted(t, dir)
		switch {
		case err == nil && got != want:
			t.Errorf("byte %d went unnoticed:\n%s\n%s", offset, got, want)
		case err == nil:
		case strings.Contains(err.Error(), "is damaged"):
			refused++
		default:
			t.Errorf("byte %d: %v", offset, err)
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func everyByte(content []byte) (offsets []int) {
	for offset := range content {
		offsets = append(offsets, offset)
	}
	return offsets
}

func TestAChangedByteIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{identityFile, "snapshots/*/meta.json", "snapshots/*/" + checksumFile} {
		t.Run(pattern, func(t *testing.T) {
			t.Parallel()
			flipEach(t, usedFolder(t), pattern, everyByte)
		})
	}
	t.Run("term, vote and seal", func(t *testing.T) {
		t.Parallel()
		flipEach(t, usedFolder(t), logFile, func(content []byte) (offsets []int) {
			// Free pages have older copies, which the test cannot tell from the current one.
			const stableBytes = 100
			for start := range content {
				if bytes.HasPrefix(content[start:], []byte(termKey)) {
					for offset := start; offset < start+stableBytes; offset++ {
						offsets = append(offsets, offset)
					}
				}
			}
			return offsets
		})
	})
}

// bbolt alone would go back by one transaction.
func TestADamagedMetaPageDoesNotUndoTheLastWrite(t *testing.T) {
	t.Parallel()
	for page := range metaPages {
		dir := usedFolder(t)
		path, content := find(t, dir, logFile)
		content[page*os.Getpagesize()+pageHeaderBytes+metaBytes] ^= 1
		testkit.Must(t, os.WriteFile(path, content, 0o600))
		if _, err := trusted(t, dir); err == nil || !strings.Contains(err.Error(), "is damaged") {
			t.Errorf("page %d: %v", page, err)
		}
	}
}

func TestASnapshotWithoutAChecksumIsCheckedAndGetsOne(t *testing.T) {
	t.Parallel()
	dir := usedFolder(t)
	sumPath, sum := find(t, dir, "snapshots/*/"+checksumFile)
	metaPath, meta := find(t, dir, "snapshots/*/meta.json")
	testkit.Must(t, os.Remove(sumPath))
	for old, altered := range map[string]string{
		`"Index":5`: `"Index":6`, `"Term":2`: `"Term":1`, `"Suffrage":1`: `"Suffrage":0`, `"ID":"n2"`: `"ID":"n3"`, `"Version":1`: `"Version":0`,
	} {
		testkit.Must(t, os.WriteFile(metaPath, bytes.Replace(meta, []byte(old), []byte(altered), 1), 0o600))
		if _, err := trusted(t, dir); err == nil || !strings.Contains(err.Error(), "meta.json") {
			t.Errorf("%s: %v", altered, err)
		}
	}
	testkit.Must(t, os.WriteFile(metaPath, meta, 0o600))
	_, err := trusted(t, dir)
	testkit.Must(t, err)
	if _, added := find(t, dir, "snapshots/*/"+checksumFile); !bytes.Equal(added, sum) {
		t.Errorf("the checksum is %q, not %q", added, sum)
	}
}

func TestALostSnapshotIsNoticedThoughTheLogIsEmpty(t *testing.T) {
	t.Parallel()
	dir := usedFolder(t)
	f, err := open(dir)
	testkit.Must(t, err)
	takeSnapshot(t, f, 8)
	testkit.Must(t, f.Log.DeleteRange(0, 8))
	testkit.Must(t, f.Close())
	path, _ := find(t, dir, "snapshots/2-8-*/meta.json")
	testkit.Must(t, os.RemoveAll(filepath.Dir(path)))
	if _, err := trusted(t, dir); err == nil || !strings.Contains(err.Error(), "the snapshot up to entry 8 is missing") {
		t.Errorf("got %v", err)
	}
}

// The released version uses raft-boltdb.
func TestTheReleasedVersionCanUseTheLogInBetween(t *testing.T) {
	t.Parallel()
	dir := usedFolder(t)
	asReleased := func(term uint64) {
		released, err := raftboltdb.NewBoltStore(filepath.Join(dir, logFile))
		testkit.Must(t, err)
		var entry raft.Log
		testkit.Must(t, released.GetLog(8, &entry))
		if entry.Term != 2 || !bytes.Equal(entry.Extensions, entryChecksum(&entry)) {
			t.Errorf("it reads %+v", entry)
		}
		entry.Index = 9
		entry.Extensions = entryChecksum(&entry)
		testkit.Must(t, released.StoreLog(&entry))
		testkit.Must(t, released.SetUint64([]byte(termKey), term))
		testkit.Must(t, released.Close())
	}

	asReleased(7)
	f, err := open(dir)
	testkit.Must(t, err)
	term, err := f.Log.GetUint64([]byte(termKey))
	if err != nil || term != 7 || f.LastIndex != 9 {
		t.Errorf("the term is %d, and the log ends at %d: %v", term, f.LastIndex, err)
	}
	testkit.Must(t, f.Close())

	asReleased(3)
	if _, err := trusted(t, dir); err == nil || !strings.Contains(err.Error(), "is at term 3, but has a vote") {
		t.Errorf("a term from before its vote: %v", err)
	}
}

func TestAnUnfinishedSnapshotIsRemoved(t *testing.T) {
	t.Parallel()
	dir := usedFolder(t)
	unfinished := filepath.Join(dir, snapshotsDir, "2-7-1"+unfinishedSuffix)
	testkit.Must(t, os.Mkdir(unfinished, 0o700))
	_, err := trusted(t, dir)
	testkit.Must(t, err)
	if _, err := os.Stat(unfinished); err == nil {
		t.Error("it is still there")
	}
}

func TestAFailedSnapshotLeavesNothingAndCountsUntilOneSucceeds(t *testing.T) {
	t.Parallel()
	f, err := open(usedFolder(t))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, f.Close()) })
	_, transport := raft.NewInmemTransport("")
	sink, err := f.Snapshots.Create(raft.SnapshotVersionMax, 7, 2, raft.Configuration{}, 3, transport)
	testkit.Must(t, err)
	unfinished := filepath.Join(f.Snapshots.dir, sink.ID()+unfinishedSuffix)
	testkit.Must(t, os.Mkdir(filepath.Join(unfinished, checksumFile), 0o700)) // so that the file cannot be written
	if err := sink.Close(); err == nil || f.Snapshots.Failure() == nil {
		t.Errorf("Close returned %v, and Failure %v", err, f.Snapshots.Failure())
	}
	if _, err := os.Stat(unfinished); err == nil {
		t.Error("its folder is still there")
	}
	takeSnapshot(t, f, 8)
	testkit.Must(t, f.Snapshots.Failure())
}

func TestShrinkKeepsTheContentAndTheLock(t *testing.T) {
	t.Parallel()
	dir := usedFolder(t)
	want, err := trusted(t, dir)
	testkit.Must(t, err)
	f, err := open(dir)
	testkit.Must(t, err)
	testkit.Must(t, f.Log.StoreLog(&raft.Log{Index: 9, Term: 2, Data: make([]byte, 2*minFreeBytes)}))
	testkit.Must(t, f.Log.DeleteRange(9, 9))
	testkit.Must(t, f.Log.Shrink())
	if _, content := find(t, dir, logFile); len(content) > 1<<20 {
		t.Errorf("the file has %d bytes", len(content))
	}
	if _, err := open(dir); err == nil || !strings.Contains(err.Error(), "is locked") {
		t.Errorf("a second open: %v", err)
	}
	testkit.Must(t, f.Close())
	if got, err := trusted(t, dir); got != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

package storage

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func open(dir string) (*Folder, error) {
	return Open(dir, fsm.New(func(error) {}), hclog.NewNullLogger())
}

// Harmless means that the log can still be read and written.
func TestAFlippedBitInAPageHeaderIsRefusedOrHarmless(t *testing.T) {
	t.Parallel()
	const entries = 24
	dir := t.TempDir()
	entry := func(index uint64) *raft.Log {
		return &raft.Log{Index: index, Term: 1, Type: raft.LogNoop, Data: make([]byte, 300)}
	}
	f, err := open(dir)
	testkit.Must(t, err)
	testkit.Must(t, f.SetIdentity(Identity{NodeID: "n1", Instance: "i", ClusterID: "c"}))
	testkit.Must(t, f.Log.SetUint64([]byte(termKey), 1))
	for index := range uint64(entries) {
		testkit.Must(t, f.Log.StoreLog(entry(index+1)))
	}
	testkit.Must(t, f.Close())
	path := filepath.Join(dir, logFile)
	whole, err := os.ReadFile(path)
	testkit.Must(t, err)

	refused := 0
	for page := metaPages * os.Getpagesize(); page < len(whole); page += os.Getpagesize() {
		if whole[page] == 0 {
			continue
		}
		for _, offset := range []int{0, 8, 10, 12, 14, 16, 19, 20, 23, 24, 27, 28, 31, 38} {
			altered := slices.Clone(whole)
			altered[page+offset] ^= 1 << (offset % 7)
			testkit.Must(t, os.Remove(path)) // bbolt keeps its lock on a file that made it panic
			testkit.Must(t, os.WriteFile(path, altered, 0o600))
			f, err := open(dir)
			if err != nil {
				refused++
				if !strings.Contains(err.Error(), "is damaged") {
					t.Errorf("byte %d: %v", page+offset, err)
				}
				continue
			}
			if f.LastIndex != entries {
				t.Errorf("byte %d: the log ends at %d", page+offset, f.LastIndex)
			}
			testkit.Must(t, f.Log.StoreLog(entry(entries+1)))
			testkit.Must(t, f.Close())
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestACrashWhileInstallingASnapshotLeavesNoStaleEntries(t *testing.T) {
	t.Parallel()
	f, err := open(t.TempDir())
	testkit.Must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	testkit.Must(t, f.Log.StoreLogs([]*raft.Log{{Index: 1, Term: 1}, {Index: 2, Term: 1}, {Index: 3, Term: 1}}))
	for _, step := range []struct{ snapshotIndex, snapshotTerm, first uint64 }{{2, 1, 1}, {2, 2, 3}, {9, 2, 0}} {
		testkit.Must(t, f.dropStaleEntries(&raft.SnapshotMeta{Index: step.snapshotIndex, Term: step.snapshotTerm}))
		if first, _ := f.Log.FirstIndex(); first != step.first {
			t.Errorf("%+v: the log starts at %d", step, first)
		}
	}
}

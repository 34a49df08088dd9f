package cluster

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// A flipped bit in the head of any page is either refused at the start, or does
// no harm: the log can be read and written.
func TestFlippedBitsInPageHeads(t *testing.T) {
	t.Parallel()
	const entries = 24
	dir, logger := t.TempDir(), newRaftLogger(slog.New(slog.DiscardHandler))
	open := func() (*folder, error) { return openFolder(dir, fsm.New(func(error) {}), logger) }
	entry := func(index uint64) *raft.Log {
		return &raft.Log{Index: index, Term: 1, Type: raft.LogNoop, Data: make([]byte, 300)}
	}
	f, err := open()
	testkit.Must(t, err)
	testkit.Must(t, identity{NodeID: "n1", Instance: "i", ClusterID: "c"}.write(dir))
	for index := range uint64(entries) {
		testkit.Must(t, f.log.StoreLog(entry(index+1)))
	}
	testkit.Must(t, f.log.Close())
	path := filepath.Join(dir, logFile)
	whole, err := os.ReadFile(path)
	testkit.Must(t, err)

	refused := 0
	// Bolt checks its first two pages itself.
	for page := 2 * os.Getpagesize(); page < len(whole); page += os.Getpagesize() {
		if whole[page] == 0 {
			continue
		}
		// Not the count at 10: fewer entries in the last page look like a shorter log.
		for _, offset := range []int{0, 8, 12, 14, 16, 19, 20, 23, 24, 27, 28, 31, 38} {
			altered := slices.Clone(whole)
			altered[page+offset] ^= 1 << (offset % 7)
			testkit.Must(t, os.Remove(path)) // Bolt keeps its lock on a file that made it panic
			testkit.Must(t, os.WriteFile(path, altered, 0o600))
			f, err := open()
			if err != nil {
				if refused++; !strings.Contains(err.Error(), "is damaged") {
					t.Errorf("byte %d: %v", page+offset, err)
				}
				continue
			}
			if f.lastIndex != entries {
				t.Errorf("byte %d: the log ends at %d", page+offset, f.lastIndex)
			}
			testkit.Must(t, f.log.StoreLog(entry(entries+1)))
			testkit.Must(t, f.log.Close())
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

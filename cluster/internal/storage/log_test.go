package storage

import (
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// The seal is computed while deleted pages are still in the tree, and verified once they are
// gone. If the two differed, or a check refused a sound tree, a node would lose its folder.
func TestASoundLogOpensAfterEveryKindOfWrite(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	path := filepath.Join(t.TempDir(), logFile)
	first, next := uint64(1), uint64(1)
	for step := range 80 {
		log, err := openBoltLog(path)
		testkit.Must(t, err)
		cut := first + random.Uint64N(next-first+1)
		switch random.IntN(6) {
		case 0: // compaction
			testkit.Must(t, log.DeleteRange(0, cut-1))
			first = cut
		case 1: // a conflict with the leader's log
			testkit.Must(t, log.DeleteRange(cut, next))
			next = cut
		case 2: // an installed snapshot
			testkit.Must(t, log.DeleteRange(0, next))
			first = next
		default:
			entries := make([]*raft.Log, 1<<random.IntN(11))
			for i := range entries {
				entries[i] = &raft.Log{Index: next, Term: 1, Data: make([]byte, 1<<random.IntN(15))}
				next++
			}
			testkit.Must(t, log.StoreLogs(entries))
		}
		testkit.Must(t, log.Shrink())
		testkit.Must(t, log.view(verifySeal))
		last, err := log.LastIndex()
		testkit.Must(t, err)
		testkit.Must(t, log.Close())
		if err := checkPages(path); err != nil || (first < next && last != next-1) {
			t.Fatalf("after step %d, the log ends at %d and not before %d: %v", step, last, next, err)
		}
	}
}

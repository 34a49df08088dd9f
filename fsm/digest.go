package fsm

import (
	"fmt"
	"sync"
)

// keptDigests is more entries than a cluster commits while its nodes compare one.
const keptDigests = 4096

// recentDigests has the digest of each recent state, at its index modulo keptDigests.
type recentDigests struct {
	mu      sync.Mutex
	byIndex [keptDigests]indexedDigest
}

type indexedDigest struct {
	index  uint64
	digest string
}

func (d *recentDigests) add(state *State) {
	// The hash tells which commands were applied, and the rest what came of them.
	digest := fmt.Sprintf("%s %d %s", state.Hash, state.Registry.Revision(), state.Registry.Fingerprint())
	d.mu.Lock()
	defer d.mu.Unlock()
	d.byIndex[state.Index%keptDigests] = indexedDigest{state.Index, digest}
}

// DigestAt returns a text that is equal on all sound replicas after the entry at index, or
// "" if this one has not been at that index lately. Nodes of different versions compare
// these, so the text's form must not change.
func (f *FSM) DigestAt(index uint64) string {
	f.digests.mu.Lock()
	defer f.digests.mu.Unlock()
	kept := f.digests.byIndex[index%keptDigests]
	if kept.index != index {
		return ""
	}
	return kept.digest
}

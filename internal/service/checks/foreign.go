package checks

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

const (
	foreignCheckMemory = time.Hour
	maxForeignRPCs     = 64
)

// acceptBesideLocalStay marks a call as degraded that the store accepted while a local stay
// had the player's intervals: it may have come too early. A foreign call is one from another
// shard than the player's, which is a fault of the definition and not of timing.
func (b *batch) acceptBesideLocalStay(call batchCall, foreign bool) {
	name := call.def.FullName()
	message := name + ": a local stay has this player's intervals, which the store cannot see"
	if foreign {
		b.config.Metrics.ForeignChecks.Inc()
		b.foreign.add(name)
		message += "; an RPC that other shards check needs authority: cluster"
	}
	b.setVerdict(call, &api.Verdict{Accepted: true, Degraded: true, Message: message})
}

// ForeignChecks names the RPCs that had a foreign call in the last hour, for the doctor.
func (s *Service) ForeignChecks() []string {
	s.foreign.mu.Lock()
	defer s.foreign.mu.Unlock()
	s.foreign.forgetOld()
	return slices.Sorted(maps.Keys(s.foreign.lastAt))
}

// foreignChecks remembers when each RPC last had a foreign call.
type foreignChecks struct {
	mu     sync.Mutex
	lastAt map[string]time.Time
}

func (f *foreignChecks) add(rpc string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lastAt == nil {
		f.lastAt = map[string]time.Time{}
	}
	if len(f.lastAt) == maxForeignRPCs {
		f.forgetOld()
	}
	if _, known := f.lastAt[rpc]; known || len(f.lastAt) < maxForeignRPCs {
		f.lastAt[rpc] = time.Now()
	}
}

func (f *foreignChecks) forgetOld() {
	maps.DeleteFunc(f.lastAt, func(_ string, at time.Time) bool { return time.Since(at) > foreignCheckMemory })
}

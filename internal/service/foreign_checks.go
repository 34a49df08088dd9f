package service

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

// acceptForeign is for a call that the store accepted while another shard had the
// player's intervals. It may have come too early.
func (b *batch) acceptForeign(call definedCall) {
	name := call.def.FullName()
	b.localMetrics.ForeignChecks.Inc()
	b.foreignChecks.note(name)
	b.except(call.index, call.def, &api.Verdict{
		Accepted: true, Degraded: true,
		Message: name + ": another shard decides this player's intervals; an RPC that several shards check needs authority: cluster",
	})
}

// foreignChecks remembers when each RPC last had such a call, for the doctor.
type foreignChecks struct {
	mu     sync.Mutex
	lastAt map[string]time.Time
}

func (f *foreignChecks) note(rpc string) {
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

func (f *foreignChecks) recent() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forgetOld()
	return slices.Sorted(maps.Keys(f.lastAt))
}

func (f *foreignChecks) forgetOld() {
	maps.DeleteFunc(f.lastAt, func(_ string, at time.Time) bool { return time.Since(at) > foreignCheckMemory })
}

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

// acceptBlind is for a call that the store accepted while a local stay had the player's
// intervals. It may have come too early. A foreign call is from another shard than the
// player's, which is a fault of the definition and not of timing.
func (b *batch) acceptBlind(call definedCall, foreign bool) {
	name := call.def.FullName()
	message := name + ": a local stay has this player's intervals, which the store cannot see"
	if foreign {
		b.Metrics.ForeignChecks.Inc()
		b.foreignChecks.note(name)
		message += "; an RPC that other shards check needs authority: cluster"
	}
	b.except(call.index, call.def, &api.Verdict{Accepted: true, Degraded: true, Message: message})
}

// foreignChecks remembers when each RPC last had a foreign call, for the doctor.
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

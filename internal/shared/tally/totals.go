package tally

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	// PayloadFailure is used in the place of a reason, for a payload that could not be read.
	PayloadFailure = "payload_failure"
	otherReason    = "other"

	slotBits  = 11
	maxProbes = 16
)

// reasons bounds what totals tell apart. The first stands for accepted calls.
var reasons = slices.Concat([]registry.Reason{"", otherReason, PayloadFailure}, registry.Reasons())

func indexOf(reason string) int {
	if i := slices.Index(reasons, registry.Reason(reason)); i >= 0 {
		return i
	}
	return slices.Index(reasons, otherReason)
}

// KnownReason returns reason, or "other" for one that only a newer client knows.
func KnownReason(reason string) string { return string(reasons[indexOf(reason)]) }

// KeepReason returns reason as a string that shares no memory with a request. For a known
// reason that is the constant, which is also the fastest to compare with.
func KeepReason(reason string) string {
	if known := KnownReason(reason); known == reason {
		return known
	}
	return strings.Clone(reason)
}

// totals counts by verdict, without a lock.
type totals struct {
	current atomic.Pointer[table]
	// replaced is drained once more, for the calls that were being added as it was replaced.
	replaced *table
}

// A table is a hash table that never frees a slot. One that has run out of slots is replaced.
type table struct {
	slots [1 << slotBits]struct {
		key   atomic.Uint64
		count atomic.Int64
	}
	// overflow counts what found no slot, by kind and without its RPC id.
	overflow []atomic.Int64
}

func newTable() *table {
	return &table{overflow: make([]atomic.Int64, 2*len(reasons))}
}

// A key has the RPC id in its upper half. Below that is usedBit, so that no key is 0, and
// then the kind: twice the reason's index, plus 1 in shadow.
const (
	usedBit  = 1 << 31
	kindMask = usedBit - 1
)

//nolint:gosec // the conversions only move bits
func (t *totals) add(verdict Verdict, calls int64) {
	kind := 0
	if verdict.Reason != "" {
		kind = 2 * indexOf(verdict.Reason)
		if verdict.Shadow {
			kind++
		}
		if verdict.Reason == string(registry.Unregistered) {
			verdict.RPCID = 0 // a player can make up any number of ids
		}
	}
	key := uint64(uint32(verdict.RPCID))<<32 | usedBit | uint64(kind)
	firstSlot := key * 0x9E3779B97F4A7C15 >> (64 - slotBits) // Fibonacci hashing
	table := t.current.Load()
	for probe := range uint64(maxProbes) {
		slot := &table.slots[(firstSlot+probe)%(1<<slotBits)]
		owner := slot.key.Load()
		if owner == 0 {
			slot.key.CompareAndSwap(0, key)
			owner = slot.key.Load()
		}
		if owner == key {
			slot.count.Add(calls)
			return
		}
	}
	table.overflow[kind].Add(calls)
}

func (t *totals) drain() map[Verdict]int64 {
	counts := map[Verdict]int64{}
	if t.replaced != nil {
		t.replaced.drain(counts)
		t.replaced = nil
	}
	if overflowed := t.current.Load().drain(counts); overflowed {
		t.replaced = t.current.Swap(newTable())
	}
	return counts
}

//nolint:gosec // the conversions only move bits
func (t *table) drain(counts map[Verdict]int64) (overflowed bool) {
	take := func(key uint64, count *atomic.Int64) {
		kind := key & kindMask
		verdict := Verdict{RPCID: int32(key >> 32), Reason: string(reasons[kind/2]), Shadow: kind%2 == 1}
		counts[verdict] += count.Swap(0)
	}
	for i := range t.slots {
		if slot := &t.slots[i]; slot.count.Load() > 0 {
			take(slot.key.Load(), &slot.count)
		}
	}
	for kind := range t.overflow {
		if t.overflow[kind].Load() > 0 {
			take(uint64(kind), &t.overflow[kind])
			overflowed = true
		}
	}
	return overflowed
}

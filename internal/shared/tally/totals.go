package tally

import (
	"slices"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	// PayloadFailure stands beside the reasons, for a payload that could not be read.
	PayloadFailure = "payload_failure"
	otherReason    = "other"

	slotBits, maxProbes = 11, 16
)

// reasons bounds what totals tell apart. The usual ones come first.
var reasons = [...]registry.Reason{
	"", otherReason, registry.RateLimited, registry.Unavailable, registry.TooFar, registry.Unregistered,
	registry.InvalidCall, registry.Retired, registry.WrongSide, registry.SenderMissing, registry.SenderUnexpected,
	registry.WrongTargetType, registry.NotAuthenticated, registry.NotAlive, registry.NotOwner,
	registry.PositionUnknown, registry.TooManyIntervals, PayloadFailure, registry.Arriving, registry.NotHolder,
}

func indexOf(reason string) int {
	if i := slices.Index(reasons[:], registry.Reason(reason)); i >= 0 {
		return i
	}
	return 1 // otherReason
}

// KnownReason returns reason, or "other" for one that a newer library has made up.
func KnownReason(reason string) string { return string(reasons[indexOf(reason)]) }

// totals counts by verdict, without a lock.
type totals struct {
	current atomic.Pointer[table]
	// retired is drained once more, for those who were adding as it was replaced.
	retired *table
}

// A table never frees a slot. One that has run out of them is replaced.
type table struct {
	slots [1 << slotBits]struct {
		key   atomic.Uint64
		count atomic.Int64
	}
	// unnamed counts, by kind, what found no slot.
	unnamed [2 * len(reasons)]atomic.Int64
}

// A key is an RPC id above a kind, which is a reason and the shadow bit. No key is 0.
const taken, kindMask = 1 << 31, 1<<31 - 1

//nolint:gosec // the conversions only move bits
func (t *totals) add(verdict Verdict, calls int64) {
	kind := 0
	if verdict.Reason != "" {
		kind = 2 * indexOf(verdict.Reason)
		if verdict.Shadow {
			kind++
		}
		if verdict.Reason == string(registry.Unregistered) {
			verdict.RPCID = 0 // a player can make up any number of them
		}
	}
	key := uint64(uint32(verdict.RPCID))<<32 | taken | uint64(kind)
	table, home := t.current.Load(), key*0x9E3779B97F4A7C15>>(64-slotBits)
	for probe := range uint64(maxProbes) {
		slot := &table.slots[(home+probe)%(1<<slotBits)]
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
	table.unnamed[kind].Add(calls)
}

func (t *totals) drain() map[Verdict]int64 {
	counts := map[Verdict]int64{}
	if t.retired != nil {
		t.retired.drain(counts)
		t.retired = nil
	}
	if overflowed := t.current.Load().drain(counts); overflowed {
		t.retired = t.current.Swap(new(table))
	}
	return counts
}

//nolint:gosec // the conversions only move bits
func (t *table) drain(counts map[Verdict]int64) (overflowed bool) {
	take := func(key uint64, count *atomic.Int64) {
		kind := key & kindMask
		counts[Verdict{int32(key >> 32), string(reasons[kind/2]), kind%2 == 1}] += count.Swap(0)
	}
	for i := range t.slots {
		if slot := &t.slots[i]; slot.count.Load() > 0 {
			take(slot.key.Load(), &slot.count)
		}
	}
	for kind := range t.unnamed {
		if t.unnamed[kind].Load() > 0 {
			take(uint64(kind), &t.unnamed[kind])
			overflowed = true
		}
	}
	return overflowed
}

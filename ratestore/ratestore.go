// Package ratestore decides the rate rule: an accepted call opens an interval,
// and until it closes calls of the same identity and [Key] are refused. A burst
// lets some of them pass, and each of those makes the interval longer.
//
// The rule exists twice, as [Intervals] for memory and as [Lua] for Redis.
// Package connstate embeds both in its record of an identity, so that a check
// and a disconnect are each one atomic step, and so implements [Store].
//
// A [Limiter] stands in front of a Store. It packs the attempts of all callers
// that wait at the same moment into one round trip, lets shards take turns when
// there are too many, and answers floods from memory.
package ratestore

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// MaxOpen is the most intervals that one identity may have open.
	MaxOpen = 4096
	// maxClosed is the most closed intervals that a sweep keeps for their warnings.
	maxClosed = 1024
	// warnEvery spaces the warnings about one key, across the cluster.
	warnEvery = 5 * time.Second
	// keepCount is how long a count of refusals waits for a warning to carry it,
	// once its interval has closed and a warning is due.
	keepCount = 30 * time.Second
)

// Attempt is a call that has passed every rule but the rate.
type Attempt struct {
	Shard string
	// Identity is empty for a singleplayer call, which is keyed by its Shard.
	Identity string
	Target   string
	Method   string
	// CallID, if set, makes the attempt accepted again while its interval is open
	// and it is among the last Burst that were accepted.
	CallID   string
	Interval time.Duration
	RPCID    int32
	// Burst is how many attempts may come at once. Zero means 1.
	Burst              int32
	SurvivesDisconnect bool
	// AnyTarget leaves Target out of the key, and PerShard puts Shard in.
	AnyTarget, PerShard bool
	// Tolerance is how early an attempt may come. It must be below Interval.
	Tolerance time.Duration

	// heldBack counts this key's refusals that the store has not seen.
	heldBack uint32
	// nonce stands in for a missing CallID, so that a script that runs twice
	// after a lost reply does not refuse its own call.
	nonce uint64
}

// Slack is how long before its interval closes the next attempt may pass.
func (a *Attempt) Slack() time.Duration {
	return time.Duration(max(a.Burst, 1)-1)*a.Interval + a.Tolerance
}

// Opener is what an interval keeps of the attempt that opened it. Keeping the
// whole CallID would make records several times as long.
func (a *Attempt) Opener() uint64 {
	if a.CallID != "" {
		return xxhash.Sum64String(a.CallID)
	}
	for a.nonce == 0 {
		a.nonce = rand.Uint64() //nolint:gosec // need not be secret
	}
	return a.nonce
}

// Outcome is the answer to an [Attempt].
type Outcome uint8

// The outcomes. Their values are shared with lua/rule.lua.
const (
	Failed Outcome = iota
	Accepted
	Limited
	TooMany

	// These are how a script says Accepted with [Result.Blind], and also [Result.Foreign].
	acceptedBlind
	acceptedForeign
)

// Result is an [Outcome] and its circumstances.
type Result struct {
	Outcome Outcome
	// Warn says that this refusal is the one to log; HeldBack counts the
	// refusals of its key since the last such.
	Warn bool
	// Blind says that the attempt was accepted while a shard had intervals of the
	// identity in its own memory, which the store could not see. Foreign adds that this
	// shard holds the identity, and is not the one that asked.
	Blind, Foreign bool
	// unlisted says that a burst has too many openers for earlier.
	unlisted bool
	HeldBack int
	// RetryAfter is the time until the key is accepted again, if Limited.
	RetryAfter time.Duration
	// Err is the cause, if Failed. The interval may have opened all the same.
	Err error

	// Opener is that of the attempt accepted last, if Limited. earlier has the others
	// that the store would accept again.
	Opener  uint64
	earlier openers
}

// Store holds open intervals.
type Store interface {
	// Open judges attempts in order, each atomically, and fills in results.
	Open(ctx context.Context, attempts []Attempt, results []Result)
	// Lane numbers the server that holds an attempt's state. A [Limiter] keeps
	// lanes apart, so that a slow server delays only its own share.
	Lane(attempt *Attempt) int
}

// Subject names the owner of an attempt's intervals. No identity shares a
// subject with a singleplayer shard.
func Subject(shard, identity string) string {
	if identity == "" {
		return "s:" + shard
	}
	return "p:" + identity
}

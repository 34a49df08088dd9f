package ratestore

import (
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// A key is a flood once the store has refused it this often in one interval.
	floodRefusals = 3
	// floodTrust bounds how long a missed event can make this node refuse wrongly.
	floodTrust   = 250 * time.Millisecond
	maxFloodKeys = 16384
	suspectSlots = 8192
)

// floods remembers keys that the store keeps refusing, so that one spammer does
// not cost a round trip for each call. It only ever refuses.
type floods struct {
	mu         sync.Mutex
	byIdentity map[string]map[intervalKey]*flood
	size       int
	nextPurge  time.Time
	// Honest players are refused once now and then, which is not worth an entry. So
	// a first refusal only leaves a digest of its interval here.
	suspects [suspectSlots]uint64
	// forgotAt stops a reply from before an event from being learned after it.
	forgotAt time.Time
}

type flood struct {
	opener       uint64
	earlier      openers
	refusals     int
	heldBack     uint32
	trustedUntil time.Time
	closes       time.Time
}

// spares reports whether the store would take opener for a retry.
func (f *flood) spares(opener uint64) bool {
	return opener == f.opener || f.earlier.has(opener)
}

// refuse fills in the results of attempts that belong to a flood.
func (f *floods) refuse(now time.Time, attempts []Attempt, results []Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := 0; i < len(attempts) && f.size > 0; i++ {
		attempt := &attempts[i]
		known := f.byIdentity[attempt.Identity][attempt.key()]
		switch {
		case known == nil:
		case known.refusals >= floodRefusals && now.Before(known.trustedUntil) && !known.spares(attempt.Opener()):
			known.heldBack++
			results[i] = Result{Outcome: Limited, RetryAfter: known.closes.Sub(now)}
		default:
			attempt.heldBack, known.heldBack = known.heldBack, 0
		}
	}
}

// learn notes the refusals among what the store answered to a question put at
// the time asked.
func (f *floods) learn(asked time.Time, attempts []Attempt, results []Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !asked.After(f.forgotAt) {
		return
	}
	now := time.Now()
	for i := range results {
		// Singleplayer calls have no identity for an event to name.
		if results[i].Outcome != Limited || attempts[i].Identity == "" || results[i].unlisted {
			continue
		}
		known := f.entry(now, &attempts[i], results[i].Opener)
		if known == nil {
			continue
		}
		if known.opener != results[i].Opener {
			known.opener, known.refusals = results[i].Opener, 0
		}
		known.earlier = results[i].earlier
		known.refusals++
		// The store read its clock between asked and now. Trust ends by the
		// earlier reckoning; a caller is told to wait for the later.
		known.trustedUntil = asked.Add(min(results[i].RetryAfter, floodTrust))
		known.closes = now.Add(results[i].RetryAfter)
	}
}

// entry returns nil for a first refusal, and when there is no room for a new key.
func (f *floods) entry(now time.Time, attempt *Attempt, opener uint64) *flood {
	key := attempt.key()
	if known := f.byIdentity[attempt.Identity][key]; known != nil {
		return known
	}
	digest := opener + xxhash.Sum64String(attempt.Identity) + 3*xxhash.Sum64String(key.text) + uint64(attempt.RPCID) //nolint:gosec // a hash
	if suspect := &f.suspects[digest%suspectSlots]; *suspect != digest {
		*suspect = digest
		return nil
	}
	if now.After(f.nextPurge) {
		f.purge(now)
	}
	if f.size >= maxFloodKeys {
		return nil
	}
	if f.byIdentity == nil {
		f.byIdentity = map[string]map[intervalKey]*flood{}
	}
	if f.byIdentity[attempt.Identity] == nil {
		f.byIdentity[strings.Clone(attempt.Identity)] = map[intervalKey]*flood{}
	}
	known := &flood{opener: opener, refusals: 1}
	f.byIdentity[attempt.Identity][key.kept()] = known
	f.size++
	return known
}

func (f *floods) purge(now time.Time) {
	f.nextPurge = now.Add(time.Second)
	for identity, keys := range f.byIdentity {
		for key, known := range keys {
			// A count waits for the key's next call to carry it to the store.
			grace := floodTrust
			if known.heldBack > 0 {
				grace = warnEvery
			}
			if now.Sub(known.trustedUntil) > grace {
				delete(keys, key)
				f.size--
			}
		}
		if len(keys) == 0 {
			delete(f.byIdentity, identity)
		}
	}
}

func (f *floods) forget(identity string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.size -= len(f.byIdentity[identity])
	delete(f.byIdentity, identity)
	f.forgotAt = time.Now()
}

func (f *floods) forgetAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byIdentity, f.size, f.forgotAt = nil, 0, time.Now()
}

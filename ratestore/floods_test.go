package ratestore_test

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

// A spammer has had one call accepted and three refused.
type spammer struct {
	*ratestore.Limiter
	t       *testing.T
	store   *slowStore
	attempt ratestore.Attempt
}

func withSpammer(t *testing.T, identity string, interval, delay time.Duration, test func(spammer)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(delay)
		s := spammer{limiter, t, store, ratestore.Attempt{Identity: identity, RPCID: 1, Interval: interval}}
		s.expect("opener", "A", fromStore)
		for range 3 {
			s.expect("", "L", fromStore)
		}
		test(s)
	})
}

const fromStore, fromMemory = true, false

func (s spammer) expect(callID, outcome string, asksStore bool) ratestore.Result {
	s.t.Helper()
	s.attempt.CallID = callID
	before := len(s.store.trips())
	results := s.Check(s.t.Context(), []ratestore.Attempt{s.attempt})
	if asked := len(s.store.trips()) > before; outcomes(results) != outcome || asked != asksStore {
		s.t.Fatalf("got %+v, and asked the store: %t; want %s, %t", results[0], asked, outcome, asksStore)
	}
	return results[0]
}

func TestFloodIsCachedFor250ms(t *testing.T) {
	withSpammer(t, "p1", time.Minute, 0, func(s spammer) {
		time.Sleep(249 * time.Millisecond)
		if result := s.expect("", "L", fromMemory); result.RetryAfter != time.Minute-249*time.Millisecond || result.Warn {
			s.t.Errorf("got %+v", result)
		}
		time.Sleep(time.Millisecond)
		s.expect("", "L", fromStore)
		s.expect("", "L", fromMemory)
		s.store.clear() // and the event is lost
		time.Sleep(250 * time.Millisecond)
		s.expect("", "A", fromStore)
		// The new interval counts its own three.
		for range 3 {
			s.expect("", "L", fromStore)
		}
		s.expect("", "L", fromMemory)
	})
}

func TestFloodEndsWithItsIntervalThoughRepliesAreSlow(t *testing.T) {
	withSpammer(t, "p1", 100*time.Millisecond, 10*time.Millisecond, func(s spammer) {
		time.Sleep(59 * time.Millisecond)
		s.expect("", "L", fromMemory)
		time.Sleep(time.Millisecond)
		s.expect("", "A", fromStore)
	})
}

func TestFloodCacheIgnoresRetriesAndOtherKeys(t *testing.T) {
	withSpammer(t, "p1", time.Minute, 0, func(s spammer) {
		s.expect("opener", "A", fromStore)
		s.expect("", "L", fromMemory)
		s.attempt.Target = "crate"
		s.expect("", "A", fromStore)
		s.attempt.Target, s.attempt.RPCID = "", 2
		s.expect("", "A", fromStore)
		if got := outcomes(s.Check(s.t.Context(), calls("p2", "p1", "p3"))); got != "ALA" {
			s.t.Errorf("a mixed batch got %s", got)
		}
	})
}

func TestSingleplayerFloodAlwaysAsksTheStore(t *testing.T) {
	withSpammer(t, "", time.Minute, 0, func(s spammer) { s.expect("", "L", fromStore) })
}

func TestForgetClearsAFlood(t *testing.T) {
	for name, forget := range map[string]func(spammer){"one": func(s spammer) { s.Forget("p1") }, "all": spammer.ForgetAll} {
		t.Run(name, func(t *testing.T) {
			withSpammer(t, "p1", time.Minute, 0, func(s spammer) {
				s.Forget("p2")
				s.expect("", "L", fromMemory)
				s.store.clear()
				forget(s)
				s.expect("", "A", fromStore)
			})
		})
	}
}

func TestReplyFromBeforeAnEventIsNotCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(10 * time.Millisecond)
		wait := callInOrder(1, func(int) { limiter.Check(t.Context(), calls("p1", "p1", "p1", "p1")) })
		store.clear()
		limiter.Forget("p1")
		wait()
		if got := outcomes(limiter.Check(t.Context(), calls("p1"))); got != "A" {
			t.Errorf("got %s", got)
		}
	})
}

func TestRefusalsFromMemoryCountInTheNextWarning(t *testing.T) {
	withSpammer(t, "p1", time.Minute, 0, func(s spammer) {
		for range 100 {
			s.expect("", "L", fromMemory)
		}
		time.Sleep(5 * time.Second)
		if result := s.expect("", "L", fromStore); !result.Warn || result.HeldBack != 102 {
			s.t.Errorf("got %+v", result)
		}
	})
}

func TestFloodMemoryIsBoundedAndFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(0)
		for i := range 16384 {
			limiter.Check(t.Context(), calls(strconv.Itoa(i), strconv.Itoa(i), strconv.Itoa(i)))
		}
		s := spammer{limiter, t, store, calls("late")[0]}
		s.expect("", "A", fromStore)
		for range 5 {
			s.expect("", "L", fromStore)
		}
		time.Sleep(2 * time.Second)
		for range 2 { // an earlier refusal still counts
			s.expect("", "L", fromStore)
		}
		s.expect("", "L", fromMemory)
	})
}

func TestFloodCacheIgnoresRetriesOfABurst(t *testing.T) {
	// The calls of a larger burst are too many to keep, so it always asks the store.
	for size, flooded := range map[int32]bool{2: fromMemory, 64: fromMemory, 65: fromStore} {
		synctest.Test(t, func(t *testing.T) {
			limiter, store := newLimiter(0)
			s := spammer{limiter, t, store, ratestore.Attempt{Identity: "p1", RPCID: 1, Interval: 100 * time.Millisecond, Burst: size}}
			for i := range int(size) {
				s.expect(strconv.Itoa(i), "A", fromStore)
			}
			for range 3 {
				s.expect("", "L", fromStore)
			}
			for i := range int(size) {
				s.expect("", "L", flooded)
				s.expect(strconv.Itoa(i), "A", fromStore)
			}
			time.Sleep(99 * time.Millisecond)
			if result := s.expect("", "L", flooded); result.RetryAfter != time.Millisecond {
				t.Errorf("got %+v", result)
			}
			time.Sleep(time.Millisecond)
			s.expect("", "A", fromStore)
		})
	}
}

func TestFloodFollowsTheScopeAndTheMethod(t *testing.T) {
	withSpammer(t, "p1", time.Minute, 0, func(s spammer) {
		s.attempt.Target, s.attempt.AnyTarget = "crate", true
		s.expect("", "L", fromMemory)
		s.attempt.Method = "Open"
		s.expect("", "A", fromStore)
		s.attempt.Target, s.attempt.Method, s.attempt.AnyTarget, s.attempt.PerShard, s.attempt.Shard = "", "", false, true, "us"
		s.expect("", "A", fromStore)
	})
}

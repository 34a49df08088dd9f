package connstate_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

func burstOf(size int32, interval time.Duration) ratestore.Attempt {
	return ratestore.Attempt{Shard: "eu", Identity: "p1", RPCID: 1, Interval: interval, Burst: size}
}

// This states the rule without the store's arithmetic: a span that holds k calls beyond the
// burst is at least k intervals long, and a call is refused only if it would break that.
func TestBurstRefusesExactlyWhatIsOverTheAverage(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		const size, interval = 4, 100 * time.Millisecond
		random := rand.New(rand.NewPCG(7, 8))
		var accepted []time.Duration
		for range 300 {
			w.wait([]time.Duration{0, 0, 0, 1, 10, 40, 99, 350}[random.IntN(8)] * time.Millisecond)
			var wait time.Duration
			for i, then := range accepted {
				wait = max(wait, then+time.Duration(len(accepted)-i+1-size)*interval-w.now)
			}
			got := w.open(burstOf(size, interval))[0]
			if got.RetryAfter != wait || (got.Outcome == ratestore.Accepted) != (wait == 0) {
				t.Fatalf("after %d calls: got %+v, want a wait of %v", len(accepted), got, wait)
			}
			if wait == 0 {
				accepted = append(accepted, w.now)
			}
		}
		if len(accepted) < 100 || len(accepted) > 250 {
			t.Errorf("%d of 300 were accepted, which tests little", len(accepted))
		}
	})
}

func TestSimultaneousCallsGetExactlyTheBurst(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		var winners atomic.Int32
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				if w.do("check eu p1 burst=7") == "accepted" {
					winners.Add(1)
				}
			})
		}
		callers.Wait()
		if winners.Load() != 7 {
			t.Errorf("%d were accepted", winners.Load())
		}
	})
}

func TestLargestBurstMayRunTwice(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		const size, longest = 1000, math.MaxInt32 * time.Millisecond
		attempts := slices.Repeat([]ratestore.Attempt{burstOf(size, longest)}, size+2)
		w.mustAccept(attempts[:size/2]) // which gives them their call ids
		for run := range 2 {
			for i, result := range w.open(attempts...) {
				if (result.Outcome == ratestore.Accepted) != (i < size) || (i >= size && result.RetryAfter != longest) {
					t.Fatalf("run %d: attempt %d got %+v", run, i, result)
				}
			}
		}
		w.wait(2 * longest)
		w.mustAccept(attempts[size:])
		w.play("check eu p1 => limited 596h31m23.647s...")
	})
}

func TestBurstCountsOnceTowardsTheLimit(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		attempts := slices.Repeat([]ratestore.Attempt{burstOf(4, time.Hour)}, 3)
		for i := range ratestore.MaxOpen - 1 {
			attempts = append(attempts, attemptOf("p1", strconv.Itoa(i)))
		}
		w.mustAccept(attempts)
		w.play(`
			check eu p1 target=more burst=4 => too_many
			check eu p1 burst=4 => accepted
			check eu p1 burst=4 => limited 1h0m0s warn=0`)
	})
}

func TestPartsOfAKeyNeverCollide(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		parts := []string{"", "a", "aa", "\x00", "a\x00", "ý", "þ"}
		var attempts []ratestore.Attempt
		for _, target := range parts {
			for _, method := range parts {
				for _, shard := range parts {
					attempt := attemptOf("p1", target)
					attempt.Method = method
					if shard != "" {
						attempt.Shard, attempt.PerShard = shard, true
					}
					attempts = append(attempts, attempt)
				}
			}
		}
		w.mustAccept(attempts)
	})
}

func TestOverflowKeysCanBeParsed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, standalone)
	w.play(overflowOf("p1") + `
		check eu p1 rpc=-2 target=crate method=Open burst=2 +per_shard => accepted
		check eu p1 rpc=-2 target=crate method=Open burst=2 +per_shard => accepted
		check eu p1 rpc=3 target=crate method=Öffnen +any_target => accepted`)
	var keys []ratestore.Key
	for _, stored := range w.client.HKeys(w.ctx, fmt.Sprintf("%s:1:{%02d}:c:p:p1", w.prefix, bucketOf("p1"))).Val() {
		key, ok := ratestore.ParseKey(stored)
		keys = append(keys, key)
		if !ok {
			t.Errorf("%q is not read", stored)
		}
	}
	for _, wanted := range []ratestore.Key{{RPCID: 1, Target: "29"}, {RPCID: -2, Target: "crate", Method: "Open", Shard: "eu"}, {RPCID: 3, Method: "Öffnen"}} {
		if len(keys) != 32 || !slices.Contains(keys, wanted) {
			t.Errorf("%+v is not among 32 keys: %+v", wanted, keys)
		}
	}
}

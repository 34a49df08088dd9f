package ratestore_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

func callsFrom(shard string, count int) []ratestore.Attempt {
	attempts := slices.Repeat(calls(shard), count)
	for i := range attempts {
		attempts[i].Shard, attempts[i].Target = shard, strconv.Itoa(i)
	}
	return attempts
}

func TestLongRequestKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(time.Millisecond)
		got := outcomes(limiter.Check(t.Context(), slices.Repeat(callsFrom("eu", 300), 2)))
		if trips := store.trips(); got != strings.Repeat("A", 300)+strings.Repeat("L", 300) || !slices.Equal(trips, []int{256, 256, 88}) {
			t.Errorf("got %s in the batches %v", got, trips)
		}
	})
}

func TestLongRequestThatTimesOutKeepsTheAnswersItHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, _ := newLimiter(400 * time.Millisecond)
		got := outcomes(limiter.Check(t.Context(), slices.Repeat(callsFrom("eu", 300), 3)))
		if got != strings.Repeat("A", 300)+strings.Repeat("L", 212)+strings.Repeat("F", 388) {
			t.Errorf("got %s", got)
		}
		time.Sleep(time.Hour)
	})
}

func TestSmallRequestsCannotStarveALongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(time.Millisecond)
		wait := callInOrder(64, func(i int) {
			for round := range 60 {
				limiter.Check(t.Context(), callsFrom(fmt.Sprint(i, "/", round), 32))
			}
		})
		if got := outcomes(limiter.Check(t.Context(), callsFrom("long", 4096))); got != strings.Repeat("A", 4096) || time.Since(store.started) > 50*time.Millisecond {
			t.Errorf("got %s after %v", got, time.Since(store.started))
		}
		wait()
	})
}

func TestBusyShardDelaysAndFailsOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(time.Millisecond)
		// Eight fill the queue, and take 64 ms to work off.
		wait := callInOrder(10, func(i int) {
			result := limiter.Check(t.Context(), callsFrom("busy", 4096))[0]
			refused := result.Outcome == ratestore.Failed && strings.Contains(result.Err.Error(), "too many calls")
			if refused != (i >= 8) || refused != (time.Since(store.started) == 0) {
				t.Errorf("request %d got %+v after %v", i, result, time.Since(store.started))
			}
		})
		callInOrder(200, func(i int) {
			attempts := calls(strconv.Itoa(i))
			attempts[0].Shard = "quiet"
			if got := outcomes(limiter.Check(t.Context(), attempts)); got != "A" || time.Since(store.started) > 3*time.Millisecond {
				t.Errorf("call %d got %s after %v", i, got, time.Since(store.started))
			}
		})()
		wait()
	})
}

func TestManyBusyShardsLeaveRoomForAQuietOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, store := newLimiter(time.Millisecond)
		wait := callInOrder(400, func(i int) { limiter.Check(t.Context(), callsFrom(strconv.Itoa(i%100), 1000)) })
		asked := time.Now()
		if got := outcomes(limiter.Check(t.Context(), callsFrom("quiet", 10))); got != "AAAAAAAAAA" || time.Since(asked) > 3*time.Millisecond {
			t.Errorf("got %s after %v", got, time.Since(asked))
		}
		wait()
		sent := 0
		for _, size := range store.trips() {
			sent += size
		}
		if sent < 32768 || sent > 2*32768+512 {
			t.Errorf("%d of 400,000 calls were queued", sent)
		}
	})
}

func TestQueueIsBoundedHoweverManyShardsThereAre(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, _ := newLimiter(time.Minute)
		wait := callInOrder(1000, func(i int) { limiter.Check(t.Context(), callsFrom(strconv.Itoa(i), 32768/max(i+1, 8))) })
		started := time.Now()
		if result := limiter.Check(t.Context(), callsFrom("last", 64))[0]; result.Outcome != ratestore.Failed || time.Since(started) != 0 {
			t.Errorf("got %+v after %v", result, time.Since(started))
		}
		wait()
		time.Sleep(time.Hour)
	})
}

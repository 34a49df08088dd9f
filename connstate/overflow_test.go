package connstate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

// Redis keeps a few intervals in the record and many in overflow keys, and rewrites some in
// place. Memory has only one form, so it is the reference for all of those.
func TestBackendsAgreeWhileIntervalsComeAndGo(t *testing.T) {
	t.Parallel()
	eachBackend(t, redisBackends, func(t *testing.T, redis *world) {
		memory, random := worldOn(t, nil), rand.New(rand.NewPCG(5, 6))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		lengths := []time.Duration{time.Millisecond, 500 * time.Millisecond, 500 * time.Millisecond, 4 * time.Second, time.Minute}
		var forms []int
		for round := range 600 {
			// Busy spells and quiet ones.
			attempts := make([]ratestore.Attempt, 1+random.IntN([]int{3, 3, 60}[round/25%3]))
			for i := range attempts {
				target := random.IntN(len(attempts) + 4)
				attempts[i] = ratestore.Attempt{
					Shard: pick("eu", "eu", "eu", "us"), Identity: pick("p1", "p1", "p2"), RPCID: int32(target % 2), Target: strings.Repeat("t", target%7*target%5) + fmt.Sprint(target),
					CallID: pick("a", "", "", ""), Interval: lengths[random.IntN(len(lengths))], SurvivesDisconnect: random.IntN(3) == 0,
					Burst: []int32{0, 0, 0, 2, 5}[random.IntN(5)], Method: []string{"", "", "m"}[target%3], PerShard: target%4 == 3,
				}
			}
			if wanted, got := memory.open(slices.Clone(attempts)...), redis.open(attempts...); !slices.Equal(got, wanted) {
				t.Fatalf("round %d: %+v\nmemory: %+v\nRedis:  %+v", round, attempts, wanted, got)
			}
			line := "wait " + pick("1ms", "100ms", "500ms", "2s", "5s", "12s")
			if random.IntN(12) == 0 {
				line = pick("connect eu p1", "disconnect eu p1", "disconnect us p1", "disconnect eu p1 +transfer", "finish eu", "wait 10m")
			}
			if wanted, got := memory.do(line), redis.do(line); got != wanted {
				t.Fatalf("round %d: %s\nmemory: %s\nRedis:  %s", round, line, wanted, got)
			}
			forms = append(forms, len(redis.ttls(redis.prefix+":*:c:p:p1")))
		}
		if changes := len(slices.Compact(forms)) - 1; changes < 8 {
			t.Errorf("p1 changed its form only %d times", changes)
		}
	})
}

func TestRecordStaysSmallWhileTargetsChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, standalone)
	for i := range 500 {
		w.play(fmt.Sprintf("check eu p1 target=crate-%d for=500ms => accepted\nwait 300ms", i))
		if size := w.client.StrLen(w.ctx, fmt.Sprintf("%s:1:{%02d}:p:p1", w.prefix, bucketOf("p1"))).Val(); size == 0 || size > 300 {
			t.Fatalf("after %d calls the record has %d bytes", i+1, size)
		}
	}
}

func TestClosedIntervalsThatWaitForAWarningAreBounded(t *testing.T) {
	t.Parallel()
	w := newWorld(t, standalone)
	for round := range 6 {
		var attempts []ratestore.Attempt
		for i := range 3 * 1000 {
			attempts = append(attempts, ratestore.Attempt{Shard: "eu", Identity: "p1", RPCID: 1, Target: fmt.Sprint(round, "/", i/3), Interval: time.Millisecond})
		}
		w.open(attempts...)
		w.wait(time.Millisecond)
	}
	// 1,000 were open last, and 1,024 closed ones may stay.
	if kept := w.client.HLen(w.ctx, fmt.Sprintf("%s:1:{%02d}:c:p:p1", w.prefix, bucketOf("p1"))).Val(); kept < 1000 || kept > 2024 {
		t.Errorf("%d entries are kept", kept)
	}
}

// overflowOf gives an identity more open intervals than its record takes.
func overflowOf(identity string) (transcript string) {
	for i := range 30 {
		transcript += fmt.Sprintf("\ncheck eu %s target=%d => accepted", identity, i)
	}
	return transcript + "\n"
}

package refusals

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

type line struct {
	Reason, Shard, Identity, Detail string
	RPCID                           int32 `json:"rpc_id"`
	HeldBack                        int   `json:"held_back"`
	LeftOut                         int   `json:"others_left_out"`
}

type recorder struct {
	*Log
	t      *testing.T
	output bytes.Buffer
}

// inBubble runs test with a new Log, on a clock that only sleeping moves.
func inBubble(t *testing.T, test func(*testing.T, *recorder)) {
	synctest.Test(t, func(t *testing.T) {
		r := &recorder{t: t}
		r.Log = New(slog.New(slog.NewJSONHandler(&r.output, nil)))
		test(t, r)
	})
}

func (r *recorder) refuse(reason, identity string, rpcID int32) {
	entry := &Entry{Reason: reason, Shard: "eu-1", Identity: identity, RPCID: rpcID}
	if turn, ok := r.Admit(entry); ok {
		r.Write(turn, "call refused", entry, "4 is above 3")
	}
}

// lines returns what was written since the last time.
func (r *recorder) lines() (lines []line) {
	for decoder := json.NewDecoder(&r.output); decoder.More(); {
		var next line
		if err := decoder.Decode(&next); err != nil {
			r.t.Fatal(err)
		}
		lines = append(lines, next)
	}
	return lines
}

func TestKeyGetsOneLineInFiveSeconds(t *testing.T) {
	inBubble(t, func(t *testing.T, r *recorder) {
		for range 5001 {
			r.refuse("too_far", "p1", 7)
			time.Sleep(time.Millisecond)
		}
		first := line{Reason: "too_far", Shard: "eu-1", Identity: "p1", RPCID: 7, Detail: "4 is above 3"}
		second := first
		second.HeldBack = 4999
		if got := r.lines(); len(got) != 2 || got[0] != first || got[1] != second {
			t.Errorf("got %+v", got)
		}
	})
}

func TestSpammersHideNobody(t *testing.T) {
	inBubble(t, func(t *testing.T, r *recorder) {
		const spammers = burst - 2
		for i := range 100 * spammers {
			r.refuse("too_far", strconv.Itoa(i%spammers), 7)
		}
		if got := len(r.lines()); got != spammers {
			t.Errorf("%d lines for %d keys", got, spammers)
		}
		r.refuse("too_far", "other", 7)
		r.refuse("too_far", "0", 8)
		r.refuse("not_alive", "0", 7)
		if got := r.lines(); len(got) != 3 {
			t.Errorf("another identity, id and reason gave %+v", got)
		}
	})
}

func TestKeyStaysQuietAmidChangingKeys(t *testing.T) {
	inBubble(t, func(t *testing.T, r *recorder) {
		for i := range 5000 {
			r.refuse("too_far", "steady", 7)
			r.refuse("too_far", "changing", int32(i))
			time.Sleep(time.Millisecond)
		}
		for _, line := range r.lines()[1:] {
			if line.Identity == "steady" {
				t.Fatalf("a second line within five seconds: %+v", line)
			}
		}
	})
}

func TestNoFloodFloodsTheLogOrLosesACount(t *testing.T) {
	for _, keys := range []int{1, 40, 100, 1_000_000} {
		inBubble(t, func(t *testing.T, r *recorder) {
			const seconds, workers, perSecond = 20, 4, 100
			var flood sync.WaitGroup
			for worker := range workers {
				flood.Go(func() {
					for i := range seconds * perSecond {
						r.refuse("unregistered", strconv.Itoa((i*workers+worker)%keys), 7)
						time.Sleep(time.Second / perSecond)
					}
				})
			}
			flood.Wait()
			lines := r.lines()
			if limit := 50 + 2*seconds; len(lines) > limit {
				t.Errorf("%d keys: %d lines, above %d", keys, len(lines), limit)
			}
			// Later lines bring out the counts that are still waiting.
			for i := range slots {
				time.Sleep(time.Second)
				r.refuse("unregistered", "later", int32(i))
			}
			counted := -slots
			for _, line := range append(lines, r.lines()...) {
				counted += 1 + line.HeldBack + line.LeftOut
			}
			if want := seconds * workers * perSecond; counted != want {
				t.Errorf("%d keys: the lines account for %d of %d refusals", keys, counted, want)
			}
		})
	}
}

func TestSpacedEntriesKeepTheStoresCount(t *testing.T) {
	inBubble(t, func(t *testing.T, r *recorder) {
		entry := &Entry{Reason: "rate_limited"}
		for i := range burst + 2 {
			if turn, ok := r.AdmitSpaced(entry, 9); ok != (i < burst) || ok && turn != (Turn{heldBack: 9}) {
				t.Fatalf("entry %d got %+v, %v", i, turn, ok)
			}
		}
		time.Sleep(trickle)
		if turn, ok := r.AdmitSpaced(entry, 3); !ok || turn != (Turn{heldBack: 3, leftOut: 20}) {
			t.Errorf("got %+v, %v", turn, ok)
		}
	})
}

func TestReasonsAndIdentitiesAreBounded(t *testing.T) {
	inBubble(t, func(t *testing.T, r *recorder) {
		for i := range 1000 {
			r.refuse(strconv.Itoa(i), strconv.Itoa(i)+strings.Repeat("x", 1000), 7)
		}
		lines := r.lines()
		if len(r.reasons) != maxReasons || len(lines) != maxReasons-1+burst || len(lines[0].Identity) != 256 {
			t.Errorf("%d reasons, %d lines, an identity of %d bytes", len(r.reasons), len(lines), len(lines[0].Identity))
		}
	})
}

func TestAdmitDoesNotAllocate(t *testing.T) {
	log, entry := New(slog.New(slog.DiscardHandler)), &Entry{Reason: "too_far", Identity: "p1"}
	if allocations := testing.AllocsPerRun(100, func() { entry.RPCID++; log.Admit(entry) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestShadowHasLinesAndLimitsOfItsOwn(t *testing.T) {
	inBubble(t, func(t *testing.T, r *recorder) {
		offer := func(identity int, shadow bool) {
			entry := &Entry{Reason: "too_far", Identity: strconv.Itoa(identity), Shadow: shadow}
			if turn, ok := r.Admit(entry); ok {
				r.WriteCall(turn, entry, "")
			}
		}
		for i := range 2 * burst {
			offer(i, true)
		}
		offer(0, false)
		log := r.output.String()
		if strings.Count(log, `"call would be refused"`) != burst || strings.Count(log, `"call refused"`) != 1 {
			t.Errorf("got %s", log)
		}
		if shadowed, refused := r.Counts(true)["too_far"], r.Counts(false)["too_far"]; shadowed != 2*burst || refused != 1 {
			t.Errorf("%d are counted in shadow, and %d refused", shadowed, refused)
		}
	})
}

func TestRepeatsAreCarriedByTheNextLine(t *testing.T) {
	inBubble(t, func(t *testing.T, r *recorder) {
		r.refuse("too_far", "p1", 7)
		for _, identity := range []string{"p1", "p1", "one without a line"} {
			r.Repeat(&Entry{Reason: "too_far", Identity: identity, RPCID: 7})
		}
		time.Sleep(quietPerKey)
		r.refuse("too_far", "p1", 7)
		if lines := r.lines(); len(lines) != 2 || lines[1].HeldBack != 2 || lines[1].LeftOut != 1 || r.Counts(false)["too_far"] != 5 {
			t.Errorf("got %+v", lines)
		}
	})
}

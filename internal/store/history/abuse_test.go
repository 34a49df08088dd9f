package history

import (
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// These are cases of TestConformance.

func abuseIsRaisedOnce(w *world) {
	for range 12 { // never more than the limit in a minute
		refuse(w.n1, "eu", "p1", tooFar, 16)
		refuse(w.n2, "eu", "p1", inShadow, 1000)
		refuse(w.n2, "eu", "p1", unavailable, 1000)
		refuse(w.n2, "eu", "", tooFar, 1000)
		w.write(10 * time.Second)
	}
	refuse(w.n1, "eu", "p1", tooFar, 20)
	w.write(time.Second)
	w.want("at the limit", len(w.abuses), "0")

	refuse(w.n2, "us", "p1", inShadow, 1000)
	refuse(w.n2, "us", "p1", limited, 1)
	w.write(0)
	w.want("noted", w.player("p1").AbuseAt.Sub(toTime(w.now)), "0s")
	for range abuseCooldown / (10 * time.Second) {
		refuse(w.n1, "eu", "p1", tooFar, 500)
		refuse(w.n2, "us", "p1", tooFar, 500)
		w.write(10 * time.Second)
	}
	if len(w.abuses) != 1 {
		w.t.Fatalf("raised %+v", w.abuses)
	}
	first := w.abuses[0]
	w.want("the event", []any{first.Identity, first.Refusals, first.Mostly.Shard, first.Mostly.Reason}, "[p1 101 us rate_limited]")

	refuse(w.n1, "eu", "p1", tooFar, 1)
	refuse(w.n2, "us", "p1", tooFar, 1)
	w.write(time.Hour)
	w.want("after the quiet time", len(w.abuses), "2")
	refuse(w.n1, "eu", "p1", tooFar, 100)
	w.write(0)
	w.want("after a long pause", len(w.abuses), "2")
}

func nothingIsAbuse(w *world) {
	refuse(w.n1, "eu", "p1", tooFar, 1e9)
	w.write(0)
	w.want("abuses", len(w.abuses), "0")
}

func abuseNeedsNoHistory(w *world) {
	w.n1.Move(&api.Activity{Kind: "connect", Identity: "p1"}, "One")
	for range 3 {
		refuse(w.n1, "eu", "p1", tooFar, 30)
		refuse(w.n2, "us", "p1", limited, 30)
		w.write(time.Second)
	}
	if len(w.abuses) != 1 || w.abuses[0].Refusals != 120 || w.abuses[0].Mostly.Verdict != limited {
		w.t.Errorf("raised %+v", w.abuses)
	}
	tables, err := w.backend.tables(w.ctx, []tableKey{{refusalsOf, "p1"}, {movesOf, "p1"}, {aliasesOf, "p1"}})
	testkit.Must(w.t, err)
	w.want("rows", len(tables[0].rows)+len(tables[1].rows)+len(tables[2].rows), "0")
	for key, ttl := range w.ttls() {
		if ttl > abuseCooldown || strings.Contains(key, ":top:") || strings.Contains(key, "counts") || strings.Contains(key, "feed") {
			w.t.Errorf("key %q has %v left", key, ttl)
		}
	}
}

package connstate_test

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/ratestore"
)

type vectorRule struct {
	IntervalMS  int64 `json:"min_interval_ms"`
	ToleranceMS int64 `json:"tolerance_ms"`
	Burst       int32
	Scope       string `json:"rate_scope"`
}

// A vectorKey is a call, a lift or an interval.
type vectorKey struct {
	Target        string `json:"target_id"`
	Method, Shard string
	CallID        string `json:"call_id"`
	LeftMS        int64  `json:"left_ms"`
}

type vectorStep struct {
	AtMS        int64 `json:"at_ms"`
	Call, Lift  *vectorKey
	Merge, Open []vectorKey
	Rule        *vectorRule
	Want        string
	RetryMS     int64 `json:"retry_after_ms"`
}

func ms(count int64) time.Duration { return time.Duration(count) * time.Millisecond }

func (r *vectorRule) attempt(call *vectorKey) ratestore.Attempt {
	return ratestore.Attempt{
		Shard: "here", Identity: "p1", RPCID: 1, Target: call.Target, Method: call.Method, CallID: call.CallID,
		Interval: ms(r.IntervalMS), Tolerance: ms(r.ToleranceMS), Burst: r.Burst,
		AnyTarget: r.Scope == "identity", PerShard: r.Scope == "shard_target",
	}
}

// The tables of the Go and C# clients are held to the same file.
func TestStoresFollowTheVectors(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../sdk/intervals.json")
	testkit.Must(t, err)
	var vectors struct {
		Cases []struct {
			Name  string
			Rule  *vectorRule
			Steps []vectorStep
		}
	}
	testkit.Must(t, json.Unmarshal(text, &vectors))
	if len(vectors.Cases) == 0 {
		t.Fatal("there are no cases")
	}
	for _, vector := range vectors.Cases {
		t.Run(vector.Name, func(t *testing.T) {
			eachBackend(t, allBackends, func(_ *testing.T, w *world) {
				w.play("connect here p1 conn=1 +local => new")
				rule := vector.Rule
				for _, step := range vector.Steps {
					w.now = epoch + ms(step.AtMS)
					rule = cmp.Or(step.Rule, rule)
					w.playVector(rule, &step)
				}
			})
		})
	}
}

func (w *world) playVector(rule *vectorRule, step *vectorStep) {
	switch {
	case step.Call != nil:
		result := w.open(rule.attempt(step.Call))[0]
		wanted := map[string]ratestore.Outcome{"accepted": ratestore.Accepted, "rate_limited": ratestore.Limited}[step.Want]
		if result.Outcome != wanted || result.RetryAfter != ms(step.RetryMS) {
			w.t.Fatalf("at %d ms, %+v got %+v", step.AtMS, step.Call, result)
		}
	case step.Merge != nil:
		carried := connstate.Carried{LastLift: everyLift}
		for _, interval := range step.Merge {
			attempt := rule.attempt(&interval)
			key := ratestore.Key{RPCID: 1, Target: interval.Target, Method: interval.Method, Shard: interval.Shard}
			carried.Intervals = append(carried.Intervals, ratestore.Carried{Key: key, Left: ms(interval.LeftMS), Slack: attempt.Slack()})
		}
		testkit.Must(w.t, w.WriteOpened(w.ctx, connstate.Stay{Shard: "here", Identity: "p1", Connection: "1"}, carried))
	case step.Lift != nil:
		_, err := w.Lift(w.ctx, connstate.Lift{Identity: "p1", RPCID: 1, Target: step.Lift.Target})
		testkit.Must(w.t, err)
	case step.Open != nil:
		player, err := w.Inspect(w.ctx, "p1")
		testkit.Must(w.t, err)
		var open []vectorKey
		for _, interval := range player.Intervals {
			open = append(open, vectorKey{Target: interval.Target, Method: interval.Method, Shard: interval.Shard, LeftMS: interval.Left.Milliseconds()})
		}
		slices.SortFunc(open, func(a, b vectorKey) int {
			return cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.Method, b.Method))
		})
		if !slices.Equal(open, step.Open) {
			w.t.Fatalf("at %d ms, these are open: %+v", step.AtMS, open)
		}
	}
}

package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/ratestore"
	"github.com/shardwarden/shardwarden/registry"
)

// These stand beside the reasons in the metrics.
const accepted, degraded = "accepted", "degraded"

// A batch gives the calls of one request their verdicts. Most are plainly
// accepted, and those cost no allocation.
type batch struct {
	*Service
	verdicts   []*api.Verdict   // of whole calls
	exceptions []*api.Exception // among the passed ones

	uncounted run
	// Calls that the store failed share a verdict, one for each of these kinds.
	failed, failedInShadow, overloaded failure
}

// An outcome is what the metrics tell apart.
type outcome struct {
	def    *registry.Definition
	reason string
	// shadowed calls were accepted in spite of reason.
	shadowed bool
}

// A run is calls in a row with one outcome.
type run struct {
	outcome
	count int
}

// A definedCall is a call's place in its batch, and its definition or nil.
type definedCall struct {
	def   *registry.Definition
	index int
}

// judge takes an attempt for each of calls, and then those of the passed calls.
func (b *batch) judge(ctx context.Context, calls []*api.Call, attempts []ratestore.Attempt, defined []definedCall) {
	if len(calls) > 0 {
		b.verdicts = slices.Repeat([]*api.Verdict{{Accepted: true}}, len(calls))
	}
	rated := defined[:0] // those that wait for the store move to the front, with their attempts
	for i, call := range defined {
		attempt, def := &attempts[i], call.def
		var refusal *api.Verdict
		if i < len(calls) {
			refusal = judgeWhole(def, calls[i])
		} else {
			refusal = judgePassed(def, attempt)
		}
		switch {
		case refusal != nil:
			b.refuse(i, def, attempt, refusal)
		case def.MinIntervalMS == 0:
			b.count(outcome{def: def, reason: accepted})
		default:
			applyRule(attempt, def)
			if len(rated) < i {
				attempts[len(rated)] = *attempt
			}
			rated = append(rated, call)
		}
	}
	if len(rated) > 0 {
		results := b.limiter.Check(detach(ctx), attempts[:len(rated)])
		for i := range results {
			b.settle(rated[i], &attempts[i], &results[i])
		}
	}
	b.finish()
}

func (b *batch) finish() {
	slices.SortFunc(b.exceptions, func(x, y *api.Exception) int { return cmp.Compare(x.GetIndex(), y.GetIndex()) })
	b.count(outcome{})
	b.countFurther(&b.failed)
	b.countFurther(&b.failedInShadow)
	b.countFurther(&b.overloaded)
}

func judgeWhole(def *registry.Definition, wire *api.Call) *api.Verdict {
	call, err := api.ToCall(wire)
	if err != nil {
		return &api.Verdict{Reason: string(registry.InvalidCall), Message: err.Error()}
	}
	return refusalOf(registry.Judge(def, &call))
}

// judgePassed leaves only the limits, and that the id is still in use.
func judgePassed(def *registry.Definition, attempt *ratestore.Attempt) *api.Verdict {
	if def != nil && !def.Retired && registry.CheckText("", attempt.Identity) == nil && registry.CheckText("", attempt.Target) == nil &&
		registry.CheckText("", attempt.CallID) == nil && (attempt.Method == "" || registry.CheckText("", attempt.Method) == nil) {
		return nil
	}
	return refusalOf(registry.Judge(def, &registry.Call{
		RPCID: attempt.RPCID, CallID: attempt.CallID, Method: attempt.Method,
		Sender: registry.Sender{Identity: attempt.Identity}, Target: registry.Target{ID: attempt.Target},
	}))
}

func refusalOf(ruling registry.Ruling) *api.Verdict {
	if ruling.Reason == "" {
		return nil
	}
	return &api.Verdict{Reason: string(ruling.Reason), Message: ruling.Message()}
}

// settle turns the store's answer into the verdict.
func (b *batch) settle(call definedCall, attempt *ratestore.Attempt, result *ratestore.Result) {
	switch def := call.def; result.Outcome {
	case ratestore.Accepted:
		if result.Blind && !def.ClusterDecides() {
			b.acceptBlind(call, result.Foreign)
		} else {
			b.count(outcome{def: def, reason: accepted})
		}
	case ratestore.Limited:
		b.limit(call, attempt, result)
	case ratestore.TooMany:
		b.refuse(call.index, def, attempt, &api.Verdict{
			Reason:  string(registry.TooManyIntervals),
			Message: fmt.Sprintf("%s: the sender has %d open intervals, which is the limit", def.FullName(), ratestore.MaxOpen),
		})
	case ratestore.Failed:
		b.fail(call, attempt, result.Err)
	}
}

// count hands a run to the metrics when the next one begins.
func (b *batch) count(next outcome) {
	if last := &b.uncounted; next != last.outcome {
		switch {
		case last.shadowed:
			b.Metrics.Verdicts(last.def, accepted, last.count)
			b.Metrics.ShadowRefusals(last.def, last.reason, last.count)
		case last.count > 0:
			b.Metrics.Verdicts(last.def, last.reason, last.count)
		}
		// The history hears of refusals one by one, with their senders.
		if last.reason == accepted || last.reason == degraded {
			b.recorder.Count(tally.Verdict{RPCID: last.def.ID}, int64(last.count))
		}
		b.uncounted = run{outcome: next}
	}
	b.uncounted.count++
}

// except gives a call any verdict but the plain one.
//
//nolint:gosec // an index is below MaxCalls
func (b *batch) except(index int, def *registry.Definition, verdict *api.Verdict) {
	b.count(outcome{def, cmp.Or(verdict.GetReason(), verdict.GetShadow().GetReason(), degraded), verdict.GetShadow() != nil})
	if index < len(b.verdicts) {
		b.verdicts[index] = verdict
		return
	}
	among := int32(index - len(b.verdicts))
	if n := len(b.exceptions); n > 0 && b.exceptions[n-1].GetVerdict() == verdict && b.exceptions[n-1].GetIndex()+b.exceptions[n-1].GetCount() == among {
		b.exceptions[n-1].Count++
	} else {
		b.exceptions = append(b.exceptions, &api.Exception{Index: among, Count: 1, Verdict: verdict})
	}
}

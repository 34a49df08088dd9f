package service

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/refusals"
	"github.com/shardwarden/shardwarden/ratestore"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	callRefused = "call refused"
	// These stand beside the reasons in the metrics.
	accepted, degraded = "accepted", "degraded"
)

// A batch gives the calls of one request their verdicts. Most are plainly
// accepted, and those cost no allocation.
type batch struct {
	*Service
	verdicts   []*api.Verdict   // of whole calls
	exceptions []*api.Exception // among the passed ones

	uncounted run
	// Those that the store failed share one verdict.
	failure       *api.Verdict
	furtherFailed int
}

// A run is calls in a row with one definition and one reason.
type run struct {
	def    *registry.Definition
	reason string
	count  int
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
			b.count(def, accepted)
		default:
			attempt.Interval, attempt.SurvivesDisconnect = time.Duration(def.MinIntervalMS)*time.Millisecond, def.SurvivesDisconnect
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
	b.count(nil, "")
	if b.furtherFailed > 0 {
		b.Metrics.StoreErrors.WithLabelValues("check").Add(float64(b.furtherFailed))
		if !b.AllowOnStoreFailure {
			b.refusals.Skip(string(registry.Unavailable), b.furtherFailed)
		}
	}
}

func judgeWhole(def *registry.Definition, wire *api.Call) *api.Verdict {
	call, err := api.ToCall(wire)
	if err != nil {
		return &api.Verdict{Reason: string(registry.InvalidCall), Message: err.Error()}
	}
	return refusalOf(registry.Judge(def, &call))
}

// judgePassed leaves only the limits, and that the id is still registered.
func judgePassed(def *registry.Definition, attempt *ratestore.Attempt) *api.Verdict {
	if def != nil && registry.CheckText("", attempt.Identity) == nil && registry.CheckText("", attempt.Target) == nil && registry.CheckText("", attempt.CallID) == nil {
		return nil
	}
	return refusalOf(registry.Judge(nil, &registry.Call{
		RPCID: attempt.RPCID, CallID: attempt.CallID, Sender: registry.Sender{Identity: attempt.Identity}, Target: registry.Target{ID: attempt.Target},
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
		b.count(def, accepted)
	case ratestore.Limited:
		// Rounded up, so that a caller who waits this long is not refused again.
		left := int32(min((result.RetryAfter + time.Millisecond - 1).Milliseconds(), math.MaxInt32)) //nolint:gosec // capped
		verdict := &api.Verdict{Reason: string(registry.RateLimited), RetryAfterMs: left, Message: fmt.Sprintf(
			"%s.%s: %d ms of min_interval_ms %d are left for target %q", def.Module, def.Name, left, def.MinIntervalMS, attempt.Target)}
		if b.except(call.index, def, verdict); !result.Warn {
			return
		}
		entry := entryOf(attempt, verdict)
		if turn, ok := b.refusals.AdmitSpaced(&entry, result.HeldBack); ok {
			b.refusals.Write(turn, callRefused, &entry, verdict.GetMessage())
		}
	case ratestore.TooMany:
		b.refuse(call.index, def, attempt, &api.Verdict{
			Reason:  string(registry.TooManyIntervals),
			Message: fmt.Sprintf("%s: the sender has %d open intervals, which is the limit", def.FullName(), ratestore.MaxOpen),
		})
	case ratestore.Failed:
		b.fail(call, attempt, result.Err)
	}
}

func (b *batch) fail(call definedCall, attempt *ratestore.Attempt, cause error) {
	if b.failure != nil {
		b.furtherFailed++
		b.except(call.index, call.def, b.failure)
		return
	}
	message := api.AsError(b.storeError("check", cause)).GetMessage()
	if b.AllowOnStoreFailure {
		b.failure = &api.Verdict{Accepted: true, Degraded: true, Message: message}
		b.except(call.index, call.def, b.failure)
	} else {
		b.failure = &api.Verdict{Reason: string(registry.Unavailable), Message: message}
		b.refuse(call.index, call.def, attempt, b.failure)
	}
}

// count hands a run to the metrics when the next one begins.
func (b *batch) count(def *registry.Definition, reason string) {
	if last := b.uncounted; def != last.def || reason != last.reason {
		if last.count > 0 {
			b.Metrics.Verdicts(last.def, last.reason, last.count)
		}
		b.uncounted = run{def: def, reason: reason}
	}
	b.uncounted.count++
}

//nolint:gosec // an index is below MaxCalls
func (b *batch) except(index int, def *registry.Definition, verdict *api.Verdict) {
	b.count(def, cmp.Or(verdict.GetReason(), degraded))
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

func (b *batch) refuse(index int, def *registry.Definition, attempt *ratestore.Attempt, verdict *api.Verdict) {
	b.except(index, def, verdict)
	entry := entryOf(attempt, verdict)
	if turn, ok := b.refusals.Admit(&entry); ok {
		b.refusals.Write(turn, callRefused, &entry, verdict.GetMessage())
	}
}

func entryOf(attempt *ratestore.Attempt, verdict *api.Verdict) refusals.Entry {
	return refusals.Entry{Reason: verdict.GetReason(), Shard: attempt.Shard, Identity: attempt.Identity, RPCID: attempt.RPCID}
}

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

const callRefused = "call refused"

// A batch gives the calls of one request their verdicts. Most are plainly
// accepted, and those cost no allocation.
type batch struct {
	*Service
	view       *registry.Registry
	exceptions []*api.Exception

	// Neighbours mostly share a definition, and so one look-up and one count.
	lastDefinition, acceptedAs *registry.Definition
	accepted                   int
	// So do those that the store failed share their message.
	storeFailure error
	storeMessage string
}

// A ratedCall has passed the stateless rules, and waits for the store.
type ratedCall struct {
	def   *registry.Definition
	index int
}

func (b *batch) definition(id int32) *registry.Definition {
	if b.lastDefinition == nil || b.lastDefinition.ID != id {
		b.lastDefinition = b.view.Definition(id)
	}
	return b.lastDefinition
}

// judge takes an attempt for each of calls, and then those of the passed calls.
func (b *batch) judge(ctx context.Context, calls []*api.Call, attempts []ratestore.Attempt) {
	rated := make([]ratedCall, 0, len(attempts))
	for i := range attempts {
		attempt := &attempts[i]
		def := b.definition(attempt.RPCID)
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
			b.accept(def)
		default:
			attempt.Interval, attempt.SurvivesDisconnect = time.Duration(def.MinIntervalMS)*time.Millisecond, def.SurvivesDisconnect
			if len(rated) < i {
				attempts[len(rated)] = *attempt
			}
			rated = append(rated, ratedCall{def, i})
		}
	}
	if len(rated) > 0 {
		results := b.limiter.Check(detach(ctx), attempts[:len(rated)])
		for i := range results {
			b.settle(rated[i], &attempts[i], &results[i])
		}
	}
	b.countAccepted()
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
func (b *batch) settle(call ratedCall, attempt *ratestore.Attempt, result *ratestore.Result) {
	switch def := call.def; result.Outcome {
	case ratestore.Accepted:
		b.accept(def)
	case ratestore.Limited:
		// Rounded up, so that a caller who waits this long is not refused again.
		left := int32(min((result.RetryAfter + time.Millisecond - 1).Milliseconds(), math.MaxInt32)) //nolint:gosec // capped
		verdict := &api.Verdict{Reason: string(registry.RateLimited), RetryAfterMs: left, Message: fmt.Sprintf(
			"%s.%s: %d ms of min_interval_ms %d are left for target %q", def.Module, def.Name, left, def.MinIntervalMS, attempt.Target)}
		if b.except(call.index, def, verdict, verdict.GetReason()); !result.Warn {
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
		if b.storeFailure == result.Err { //nolint:errorlint // the very same error
			b.Metrics.StoreErrors.WithLabelValues("check").Inc()
		} else {
			b.storeFailure, b.storeMessage = result.Err, api.AsError(b.storeError("check", result.Err)).GetMessage()
		}
		if b.AllowOnStoreFailure {
			b.except(call.index, def, &api.Verdict{Accepted: true, Degraded: true, Message: b.storeMessage}, "degraded")
		} else {
			b.refuse(call.index, def, attempt, &api.Verdict{Reason: string(registry.Unavailable), Message: b.storeMessage})
		}
	}
}

func (b *batch) accept(def *registry.Definition) {
	if def != b.acceptedAs {
		b.countAccepted()
		b.acceptedAs = def
	}
	b.accepted++
}

func (b *batch) countAccepted() {
	if b.accepted > 0 {
		b.Metrics.Verdicts(b.acceptedAs, "accepted", b.accepted)
		b.accepted = 0
	}
}

func (b *batch) except(index int, def *registry.Definition, verdict *api.Verdict, countAs string) {
	b.exceptions = append(b.exceptions, &api.Exception{Index: int32(index), Verdict: verdict}) //nolint:gosec // below MaxCalls
	b.Metrics.Verdicts(def, countAs, 1)
}

func (b *batch) refuse(index int, def *registry.Definition, attempt *ratestore.Attempt, verdict *api.Verdict) {
	b.except(index, def, verdict, verdict.GetReason())
	entry := entryOf(attempt, verdict)
	if turn, ok := b.refusals.Admit(&entry); ok {
		b.refusals.Write(turn, callRefused, &entry, verdict.GetMessage())
	}
}

func entryOf(attempt *ratestore.Attempt, verdict *api.Verdict) refusals.Entry {
	return refusals.Entry{Reason: verdict.GetReason(), Shard: attempt.Shard, Identity: attempt.Identity, RPCID: attempt.RPCID}
}

//nolint:gosec // the counts are at most MaxCalls
func (b *batch) reply(whole, passed int) *api.CheckStreamResponse {
	reply := &api.CheckStreamResponse{Passed: int32(passed)}
	if whole > 0 {
		reply.Verdicts = slices.Repeat([]*api.Verdict{{Accepted: true}}, whole)
	}
	slices.SortFunc(b.exceptions, func(x, y *api.Exception) int { return cmp.Compare(x.GetIndex(), y.GetIndex()) })
	for _, exception := range b.exceptions {
		if exception.GetIndex() < int32(whole) {
			reply.Verdicts[exception.GetIndex()] = exception.GetVerdict()
		} else {
			exception.Index -= int32(whole)
			reply.Exceptions = append(reply.Exceptions, exception)
		}
	}
	return reply
}

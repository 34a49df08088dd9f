package checks

import (
	"cmp"
	"errors"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/shared/recording"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/ratestore"
	"github.com/shardwarden/shardwarden/registry"
)

// refuse gives a call its refusal, unless shadow waives it, and records it.
func (b *batch) refuse(call batchCall, attempt *ratestore.Attempt, refusal *api.Verdict) {
	if b.behind && refusal.GetReason() == string(registry.Unregistered) {
		refusal = &api.Verdict{Reason: string(registry.Unavailable), Message: service.BehindError().GetMessage()}
	}
	verdict := applyShadow(call.def, refusal)
	b.setVerdict(call, verdict)
	b.verdicts.Refused(new(recordOf(attempt, verdict)), 1, refusal.GetMessage)
}

// refuseRate is refuse for the rate rule, where the store says which refusals to log.
func (b *batch) refuseRate(call batchCall, attempt *ratestore.Attempt, result *ratestore.Result) {
	leftMS := service.Int32(service.RoundUpMS(result.RetryAfter))
	message := recording.RateLimitedMessage(call.def, attempt.Shard, attempt.Target, attempt.Method, int64(leftMS))
	verdict := applyShadow(call.def, &api.Verdict{Reason: string(registry.RateLimited), RetryAfterMs: leftMS, Message: message})
	b.setVerdict(call, verdict)
	b.verdicts.RefusedByStore(new(recordOf(attempt, verdict)), message, result.Warn, result.HeldBack)
}

// storeFailed gives a verdict to a call whose rate could not be judged. The first such call
// makes the verdict and is logged. The others of the batch share it, which costs far less.
func (b *batch) storeFailed(call batchCall, attempt *ratestore.Attempt, cause error) {
	shared := &b.failed
	switch {
	case !b.config.AllowOnStoreFailure && call.def.Shadows(registry.Unavailable):
		shared = &b.failedInShadow
	case errors.Is(cause, ratestore.ErrOverloaded):
		shared = &b.overloaded
	case errors.Is(cause, luarun.ErrDown):
		shared = &b.storeDown
	}
	isFirst := *shared == nil
	if isFirst {
		*shared = b.failureVerdict(call.def, cause)
	} else {
		b.moreFailures++
	}
	verdict := *shared
	b.setVerdict(call, verdict)
	if b.config.AllowOnStoreFailure {
		return
	}

	record := recordOf(attempt, verdict)
	message := func() string { return cmp.Or(verdict.GetMessage(), verdict.GetShadow().GetMessage()) }
	if isFirst {
		b.verdicts.Refused(&record, 1, message)
	} else {
		b.verdicts.RefusedAlso(&record, message)
	}
}

func (b *batch) failureVerdict(def *registry.Definition, cause error) *api.Verdict {
	message := api.AsError(b.config.Failures.StoreError("check", cause)).GetMessage()
	if b.config.AllowOnStoreFailure {
		return &api.Verdict{Accepted: true, Degraded: true, Message: message}
	}
	refusal := &api.Verdict{Reason: string(registry.Unavailable), Message: message}
	if errors.Is(cause, ratestore.ErrOverloaded) {
		refusal.Overloaded = new(true)
	}
	if errors.Is(cause, luarun.ErrDown) {
		refusal.StoreDown = new(true)
	}
	return applyShadow(def, refusal)
}

// applyShadow returns the refusal, or an acceptance that carries it if def waives its reason.
func applyShadow(def *registry.Definition, refusal *api.Verdict) *api.Verdict {
	if !def.Shadows(registry.Reason(refusal.GetReason())) {
		return refusal
	}
	return &api.Verdict{Accepted: true, Shadow: &api.ShadowRefusal{
		Reason: refusal.GetReason(), Message: refusal.GetMessage(), RetryAfterMs: refusal.GetRetryAfterMs(),
	}}
}

func recordOf(attempt *ratestore.Attempt, verdict *api.Verdict) recording.Refusal {
	reason := cmp.Or(verdict.GetReason(), verdict.GetShadow().GetReason())
	return recording.Refusal{
		Verdict:  tally.Verdict{RPCID: attempt.RPCID, Reason: reason, Shadow: verdict.GetShadow() != nil},
		Shard:    attempt.Shard,
		Identity: attempt.Identity,
	}
}

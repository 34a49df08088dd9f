package service

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/refusals"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/ratestore"
	"github.com/shardwarden/shardwarden/registry"
)

// A failure is the first call of a batch that the store failed, and a count of the
// further ones.
type failure struct {
	verdict *api.Verdict
	entry   refusals.Entry
	further int
}

// refuse gives a call its refusal, counted and logged.
func (b *batch) refuse(index int, def *registry.Definition, attempt *ratestore.Attempt, refusal *api.Verdict) {
	verdict, entry := enforce(def, attempt, refusal)
	b.except(index, def, verdict)
	b.recordRefusal(&entry, refusal.GetMessage())
	b.logRefusal(&entry, refusal.GetMessage())
}

func (s *Service) recordRefusal(entry *refusals.Entry, message string) {
	verdict := tally.Verdict{RPCID: entry.RPCID, Reason: entry.Reason, Shadow: entry.Shadow}
	s.recorder.Refuse(entry.Shard, entry.Identity, verdict, 1, func() string { return message })
}

// enforce returns the verdict that a refusal comes to, and its entry for the log.
func enforce(def *registry.Definition, attempt *ratestore.Attempt, refusal *api.Verdict) (*api.Verdict, refusals.Entry) {
	entry := refusals.Entry{Reason: refusal.GetReason(), Shard: attempt.Shard, Identity: attempt.Identity, RPCID: attempt.RPCID}
	if entry.Shadow = def.Shadows(registry.Reason(entry.Reason)); !entry.Shadow {
		return refusal, entry
	}
	return &api.Verdict{Accepted: true, Shadow: &api.ShadowRefusal{
		Reason: refusal.GetReason(), Message: refusal.GetMessage(), RetryAfterMs: refusal.GetRetryAfterMs(),
	}}, entry
}

func (b *batch) logRefusal(entry *refusals.Entry, message string) {
	if turn, ok := b.refusals.Admit(entry); ok {
		b.refusals.WriteCall(turn, entry, message)
	}
}

// limit is refuse for the rate rule, where the store says which refusal to log.
func (b *batch) limit(call definedCall, attempt *ratestore.Attempt, result *ratestore.Result) {
	// Rounded up, so that a caller who waits this long is not refused again.
	left := int32(min((result.RetryAfter + time.Millisecond - 1).Milliseconds(), math.MaxInt32)) //nolint:gosec // capped
	message := limitMessage(call.def, attempt, left)
	verdict, entry := enforce(call.def, attempt, &api.Verdict{Reason: string(registry.RateLimited), RetryAfterMs: left, Message: message})
	b.except(call.index, call.def, verdict)
	if b.recordRefusal(&entry, message); !result.Warn {
		return
	}
	if turn, ok := b.refusals.AdmitSpaced(&entry, result.HeldBack); ok {
		b.refusals.WriteCall(turn, &entry, message)
	}
}

// limitMessage names every part of the key but the identity.
func limitMessage(def *registry.Definition, attempt *ratestore.Attempt, leftMS int32) string {
	message := fmt.Appendf(make([]byte, 0, 128), "%s.%s: %d ms of min_interval_ms %d are left for ", def.Module, def.Name, leftMS, def.MinIntervalMS)
	if attempt.Method != "" {
		message = fmt.Appendf(message, "method %q and ", attempt.Method)
	}
	if attempt.AnyTarget {
		message = append(message, "any target"...)
	} else {
		message = strconv.AppendQuote(append(message, "target "...), attempt.Target)
	}
	if attempt.PerShard {
		message = fmt.Appendf(message, " on shard %q", attempt.Shard)
	}
	if def.Burst > 1 {
		message = fmt.Appendf(message, "; the burst of %d is used up", def.Burst)
	}
	return string(message)
}

func (b *batch) fail(call definedCall, attempt *ratestore.Attempt, cause error) {
	first := &b.failed
	if !b.AllowOnStoreFailure && call.def.Shadows(registry.Unavailable) {
		first = &b.failedInShadow
	} else if errors.Is(cause, ratestore.ErrOverloaded) {
		first = &b.overloaded
	}
	switch {
	case first.verdict != nil:
		first.further++
	case b.AllowOnStoreFailure:
		first.verdict = &api.Verdict{Accepted: true, Degraded: true, Message: api.AsError(b.storeError("check", cause)).GetMessage()}
	default:
		message := api.AsError(b.storeError("check", cause)).GetMessage()
		refusal := &api.Verdict{Reason: string(registry.Unavailable), Message: message}
		if errors.Is(cause, ratestore.ErrOverloaded) {
			refusal.Overloaded = new(true)
		}
		first.verdict, first.entry = enforce(call.def, attempt, refusal)
		b.logRefusal(&first.entry, message)
	}
	if b.except(call.index, call.def, first.verdict); !b.AllowOnStoreFailure {
		own := first.entry
		own.Identity, own.RPCID = attempt.Identity, attempt.RPCID
		b.recordRefusal(&own, cmp.Or(first.verdict.GetMessage(), first.verdict.GetShadow().GetMessage()))
	}
}

func (b *batch) countFurther(first *failure) {
	if first.further == 0 {
		return
	}
	b.Metrics.StoreErrors.WithLabelValues("check").Add(float64(first.further))
	if !b.AllowOnStoreFailure {
		b.refusals.Skip(&first.entry, first.further)
	}
}

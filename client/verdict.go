package client

import (
	"cmp"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// Verdict is the answer to one call.
type Verdict struct {
	Accepted bool
	// Degraded marks a call that was accepted without the full rate rule: by a shard
	// that is out of touch with the cluster, by a node with --on-store-failure=allow,
	// or by the store while another shard decides the player's intervals.
	Degraded bool
	// Shadowed marks a call that was accepted only because its definition has
	// Shadow. [Verdict.Enforced] says what would have happened.
	Shadowed bool
	// Beside the flags these take no room, and a Verdict is copied for every call.
	overloaded    bool
	shadowRetryMS int32
	// Reason names the first rule that failed. It is [registry.Unavailable] if
	// the rate could not be judged: see [Client.Check].
	Reason registry.Reason
	// RetryAfter is the time until a call would be accepted, with [registry.RateLimited].
	// With [registry.Arriving] it is a time after which to try again.
	RetryAfter time.Duration

	ruling  registry.Ruling
	message string
	local   localFacts
}

// Enforced returns the verdict that the call would have got without Shadow.
func (v Verdict) Enforced() Verdict {
	if !v.Shadowed {
		return v
	}
	return Verdict{
		Reason: v.ruling.Reason, RetryAfter: time.Duration(v.shadowRetryMS) * time.Millisecond,
		ruling: v.ruling, message: v.message, local: v.local,
	}
}

// waive accepts a call that the client itself has refused.
func (v *Verdict) waive() {
	v.Accepted, v.Shadowed, v.Reason = true, true, ""
	v.shadowRetryMS = int32(v.RetryAfter.Milliseconds()) //nolint:gosec // Player.limit has capped it
	v.RetryAfter = 0
}

// Message explains a refusal, shadowed or not, with the measured value beside the limit.
func (v Verdict) Message() string {
	if v.message != "" {
		return v.message
	}
	if v.local.player != nil {
		return v.local.message(v.ruling.Reason, v.Enforced().RetryAfter)
	}
	return v.ruling.Message()
}

// String returns "accepted", or the reason and the message, or in shadow both.
func (v Verdict) String() string {
	switch {
	case v.Shadowed:
		return "accepted in shadow; would be " + v.Enforced().String()
	case v.Accepted:
		return "accepted"
	default:
		return string(v.Reason) + ": " + v.Message()
	}
}

func fromWire(wire *api.Verdict) Verdict {
	if shadow := wire.GetShadow(); shadow != nil {
		return Verdict{
			Accepted: true, Shadowed: true, shadowRetryMS: shadow.GetRetryAfterMs(),
			ruling: registry.Ruling{Reason: registry.Reason(shadow.GetReason())}, message: cmp.Or(shadow.GetMessage(), shadow.GetReason()),
		}
	}
	return Verdict{
		Accepted: wire.GetAccepted(), Degraded: wire.GetDegraded(), Reason: registry.Reason(wire.GetReason()),
		RetryAfter: time.Duration(wire.GetRetryAfterMs()) * time.Millisecond, message: wire.GetMessage(), overloaded: wire.GetOverloaded(),
	}
}

// Refusals counts, by reason, the calls that the client refused by itself. The
// nodes' metrics count the rest.
func (c *Client) Refusals() map[registry.Reason]uint64 { return c.countRefusals(false) }

// ShadowRefusals is [Client.Refusals] for the calls that Shadow let through.
func (c *Client) ShadowRefusals() map[registry.Reason]uint64 { return c.countRefusals(true) }

func (c *Client) countRefusals(shadow bool) map[registry.Reason]uint64 {
	c.collectRefusals()
	counts := map[registry.Reason]uint64{}
	for reason, count := range c.refusals.Counts(shadow) {
		counts[registry.Reason(reason)] = count
	}
	return counts
}

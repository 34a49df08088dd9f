package client

import (
	"cmp"
	"fmt"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/intervals"
	"github.com/shardwarden/shardwarden/internal/shared/recording"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

// Verdict says whether the game should carry out a call.
type Verdict struct {
	Accepted bool
	// Degraded marks a call that was accepted although its interval could not be fully
	// checked. That happens on a shard that is out of touch with the cluster, on a node with
	// --on-store-failure=allow, and in the store while another shard decides for the player.
	Degraded bool
	// Shadowed marks a call that was accepted only because its definition has Shadow.
	// [Verdict.Enforced] says what would have happened without it.
	Shadowed bool

	// These two are here because they fit into the padding after the flags, and a Verdict
	// is copied for every call.
	unasked       unasked
	shadowRetryMS int32

	// Reason names the first rule that failed, and is empty if the call was accepted. It is
	// [registry.Unavailable] if the interval could not be checked: see [Client.Check].
	Reason registry.Reason
	// RetryAfter is, with [registry.RateLimited], the time until a call would be accepted.
	// With [registry.Arriving] it is a time after which to try again.
	RetryAfter time.Duration

	refusal refusal
}

// A refusal is why a call was refused, or would have been without shadow. It holds facts,
// which become text only in [Verdict.Message], so that refusing allocates nothing.
type refusal struct {
	// ruling holds the reason and, for a stateless rule, the measured value and the limit. It
	// is empty if a node refused the call without shadow: the reason is then in Verdict.Reason.
	ruling registry.Ruling
	// text is set if the message is ready, as when a node wrote it.
	text string
	// player is set if a local stay refused the call for a reason of its own.
	player *Player
	def    *registry.Definition
	// target and method are those of the interval's key. For the call of another player,
	// target is its sender.
	target, method string
}

// Enforced returns the verdict that the call would have got without Shadow.
func (v Verdict) Enforced() Verdict {
	if !v.Shadowed {
		return v
	}
	return Verdict{
		Reason:     v.refusal.ruling.Reason,
		RetryAfter: time.Duration(v.shadowRetryMS) * time.Millisecond,
		refusal:    v.refusal,
	}
}

// Message explains a refusal, also a shadowed one. It gives the measured value and the limit.
func (v Verdict) Message() string {
	r := &v.refusal
	if r.text != "" {
		return r.text
	}
	if r.player == nil {
		return r.ruling.Message()
	}
	shard := r.player.client.config.Shard
	switch r.ruling.Reason {
	case registry.RateLimited:
		return recording.RateLimitedMessage(r.def, shard, r.target, r.method, v.Enforced().RetryAfter.Milliseconds())
	case registry.TooManyIntervals:
		return recording.TooManyIntervalsMessage(r.def, intervals.MaxOpen)
	case registry.Arriving:
		return r.def.FullName() + " has an interval, and the sender's intervals have not reached this shard yet"
	case registry.NotHolder:
		return fmt.Sprintf("the stay of %q on shard %q has ended", r.player.identity, shard)
	case registry.Unavailable:
		return "no node judged the call: too many of the sender's calls wait for the store, or for Pump"
	default:
		return fmt.Sprintf("sender.identity is %.256q, but the call was given to the player %q", r.target, r.player.identity)
	}
}

// String returns "accepted", or the reason and the message. A shadowed verdict has both.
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

// refuse makes v a refusal or, if shadowed, an acceptance that remembers the refusal. It is
// small enough to be inlined.
func (v *Verdict) refuse(reason registry.Reason, shadowed bool) {
	v.refusal.ruling.Reason = reason
	if !shadowed {
		v.Reason = reason
		return
	}
	v.Accepted = true
	v.Shadowed = true
	v.shadowRetryMS = int32(v.RetryAfter / time.Millisecond) //nolint:gosec // Player.rateLimit has capped it
	v.RetryAfter = 0
}

// kind is what refusals that are counted together have in common.
func (v *Verdict) kind(rpcID int32) tally.Verdict {
	return tally.Verdict{RPCID: rpcID, Reason: string(v.refusal.ruling.Reason), Shadow: v.Shadowed}
}

// verdictFromWire converts a node's verdict.
func verdictFromWire(wire *api.Verdict) Verdict {
	if shadow := wire.GetShadow(); shadow != nil {
		return Verdict{
			Accepted:      true,
			Shadowed:      true,
			shadowRetryMS: shadow.GetRetryAfterMs(),
			refusal: refusal{
				ruling: registry.Ruling{Reason: registry.Reason(shadow.GetReason())},
				text:   cmp.Or(shadow.GetMessage(), shadow.GetReason()),
			},
		}
	}
	return Verdict{
		Accepted:   wire.GetAccepted(),
		Degraded:   wire.GetDegraded(),
		unasked:    unaskedOf(wire),
		Reason:     registry.Reason(wire.GetReason()),
		RetryAfter: time.Duration(wire.GetRetryAfterMs()) * time.Millisecond,
		refusal:    refusal{text: wire.GetMessage()},
	}
}

// unasked says why a node refused a call without asking the store, so that no interval opened.
type unasked uint8

const (
	mayHaveAsked unasked = iota
	nodeOverloaded
	storeDown
)

func unaskedOf(wire *api.Verdict) unasked {
	switch {
	case wire.GetOverloaded():
		return nodeOverloaded
	case wire.GetStoreDown():
		return storeDown
	default:
		return mayHaveAsked
	}
}

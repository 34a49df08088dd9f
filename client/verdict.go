package client

import (
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// Verdict is the answer to one call.
type Verdict struct {
	Accepted bool
	// Degraded marks a call that was accepted without the rate rule, by a node
	// with --on-store-failure=allow.
	Degraded bool
	// Reason names the first rule that failed. It is [registry.Unavailable] if
	// the rate could not be judged; the interval may have opened even so.
	Reason registry.Reason
	// RetryAfter is the time until the interval closes, with [registry.RateLimited].
	RetryAfter time.Duration

	ruling  registry.Ruling
	message string
}

// Message explains a refusal, with the measured value beside the limit.
func (v Verdict) Message() string {
	if v.message != "" {
		return v.message
	}
	return v.ruling.Message()
}

// String returns "accepted", or the reason and the message.
func (v Verdict) String() string {
	if v.Accepted {
		return "accepted"
	}
	return string(v.Reason) + ": " + v.Message()
}

func fromWire(wire *api.Verdict) Verdict {
	return Verdict{
		Accepted: wire.GetAccepted(), Degraded: wire.GetDegraded(), Reason: registry.Reason(wire.GetReason()),
		RetryAfter: time.Duration(wire.GetRetryAfterMs()) * time.Millisecond, message: wire.GetMessage(),
	}
}

// Refusals counts, by reason, the calls that the client refused by itself. The
// nodes' metrics count the rest.
func (c *Client) Refusals() map[registry.Reason]uint64 {
	counts := map[registry.Reason]uint64{}
	for reason, count := range c.refusals.Counts() {
		counts[registry.Reason(reason)] = count
	}
	return counts
}

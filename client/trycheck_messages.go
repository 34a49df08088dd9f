package client

import (
	"fmt"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/internal/shared/intervals"
	"github.com/shardwarden/shardwarden/registry"
)

// localFacts are behind a refusal by a local stay. Like a [registry.Ruling], they are
// put into words only on request, so that refusing allocates nothing.
type localFacts struct {
	player *Player
	def    *registry.Definition
	// target and method are those of the key. In an invalid call, target is its sender.
	target, method string
}

func (f *localFacts) message(reason registry.Reason, retryAfter time.Duration) string {
	switch reason {
	case registry.RateLimited:
		return f.limitMessage(retryAfter)
	case registry.TooManyIntervals:
		return fmt.Sprintf("%s: the sender has %d open intervals, which is the limit", f.def.FullName(), intervals.MaxOpen)
	case registry.Arriving:
		return f.def.FullName() + " has an interval, and the sender's intervals have not reached this shard yet"
	case registry.NotHolder:
		return fmt.Sprintf("the stay of %q on shard %q has ended", f.player.identity, f.player.client.config.Shard)
	case registry.Unavailable:
		return "no node judged the call: too many of the sender's calls wait for the store, or for Pump"
	default:
		return fmt.Sprintf("sender.identity is %.256q, but the call was given to the player %q", f.target, f.player.identity)
	}
}

// limitMessage has the words of a node's.
func (f *localFacts) limitMessage(retryAfter time.Duration) string {
	key := "target " + strconv.Quote(f.target)
	switch f.def.RateScope {
	case registry.ScopeIdentity:
		key = "any target"
	case registry.ScopeShardTarget:
		key += " on shard " + strconv.Quote(f.player.client.config.Shard)
	default:
	}
	if f.method != "" {
		key = fmt.Sprintf("method %q and %s", f.method, key)
	}
	message := fmt.Sprintf("%s: %d ms of min_interval_ms %d are left for %s", f.def.FullName(), retryAfter.Milliseconds(), f.def.MinIntervalMS, key)
	if f.def.Burst > 1 {
		message += fmt.Sprintf("; the burst of %d is used up", f.def.Burst)
	}
	return message
}

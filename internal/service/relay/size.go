package relay

import (
	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
)

const (
	// maxCopied bounds the bytes that one request writes to the store.
	maxCopied = 256 << 20
	// bytesPerTrip is how much of that is in a node's memory at once.
	bytesPerTrip = 2 << 20
	// targetBytes is about what a target costs in memory until it is answered.
	targetBytes = 256
)

// size returns upper bounds for the targets, and for the bytes of all copies.
func (p *plan) size(messages []*api.Message) (targets, bytes int) {
	boxes := map[route]bool{}
	held := 0
	for _, route := range p.Routes {
		route.Stay = 0
		if route.Hold {
			held++
		} else {
			boxes[route] = true
		}
	}
	for i, message := range messages {
		if p.Decisions[i].Reason != "" {
			continue
		}
		shards := len(message.GetShards())
		players := len(message.GetIdentities())
		each := sending.PayloadSize(message)
		if message.GetEveryone() {
			shards += len(p.Present)
		}
		for _, identity := range message.GetExcludeIdentities() {
			each += len(identity)
		}
		targets += shards + players
		bytes += each * (shards + min(players, len(boxes)+held))
	}
	return targets, bytes
}

func (p *plan) checkSize(messages []*api.Message) error {
	targets, bytes := p.size(messages)
	switch {
	case targets > sending.MaxTargets:
		return api.Errorf(api.CodeLimitExceeded, "the messages have %d targets in all; the limit is %d", targets, sending.MaxTargets)
	case bytes > maxCopied:
		return api.Errorf(api.CodeLimitExceeded, "the messages would be copied to %d MiB in all; the limit is %d", bytes>>20, maxCopied>>20)
	default:
		return nil
	}
}

// memoryNeeded estimates the memory that it takes to carry the plan out.
func (p *plan) memoryNeeded(messages []*api.Message) int {
	targets, bytes := p.size(messages)
	return targets*targetBytes + 3*min(bytes, bytesPerTrip)
}

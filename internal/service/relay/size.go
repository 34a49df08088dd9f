package relay

import (
	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
)

const (
	// maxCopied bounds what one request makes the store take.
	maxCopied = 256 << 20
	// waveBytes is how much of that is in a node's memory at once.
	waveBytes = 2 << 20
	// targetBytes is about what a target costs in memory until it is answered.
	targetBytes = 256
)

// size returns upper bounds for the targets, and for the bytes of all copies.
func (p *plan) size(messages []*api.Message) (targets, bytes int) {
	boxes := map[route]bool{}
	held := 0
	for _, route := range p.Routes {
		if route.Stay = 0; route.Hold {
			held++
		} else {
			boxes[route] = true
		}
	}
	for i, message := range messages {
		if p.Rulings[i].Reason != "" {
			continue
		}
		shards, players, each := len(message.GetShards()), len(message.GetIdentities()), sending.PayloadSize(message)
		if message.GetEveryone() {
			shards += len(p.Present)
		}
		for _, identity := range message.GetExcludeIdentities() {
			each += len(identity)
		}
		targets, bytes = targets+shards+players, bytes+each*(shards+min(players, len(boxes)+held))
	}
	return targets, bytes
}

func (p *plan) checkSize(messages []*api.Message) error {
	switch targets, bytes := p.size(messages); {
	case targets > sending.MaxTargets:
		return api.Errorf(api.CodeLimitExceeded, "the messages have %d targets in all; the limit is %d", targets, sending.MaxTargets)
	case bytes > maxCopied:
		return api.Errorf(api.CodeLimitExceeded, "the messages would be copied to %d MiB in all; the limit is %d", bytes>>20, maxCopied>>20)
	default:
		return nil
	}
}

// weight estimates the memory that it takes to carry the plan out.
func (p *plan) weight(messages []*api.Message) int {
	targets, bytes := p.size(messages)
	return targets*targetBytes + 3*min(bytes, waveBytes)
}

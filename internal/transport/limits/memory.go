// Package limits bounds the memory that requests take, one by one and all together.
//
// A few megabytes of tiny list entries would decode to hundreds of megabytes. So list
// entries are counted before or while they are decoded, and a large request must first
// reserve its estimated size from a [Budget]. Most small requests reserve nothing, and
// so take no lock.
package limits

import (
	"context"

	"github.com/shardwarden/shardwarden/internal/auth/access"
)

// SmallBytes is the largest size on the wire for which a request needs no reservation.
const SmallBytes = 16 << 10

// SmallWeight is the largest [Weight] for which a request needs no reservation.
const SmallWeight = 256 << 10

// Memory holds the budgets of a node. They are separate so that HTTP and gRPC cannot
// starve each other, and so that callers without a token cannot starve the rest.
type Memory struct {
	// Bodies is for the bytes of HTTP requests, and AnonymousBodies for those whose
	// token is not known yet. Bodies also holds the parts of a restore over gRPC.
	Bodies, AnonymousBodies *Budget
	// Messages and AnonymousMessages are the same for gRPC.
	Messages, AnonymousMessages *Budget
	// Decoded is for decoded requests and their replies; see [Weight].
	Decoded *Budget
	// Replies is for replies whose size depends on the registry, the tokens or the shards, and
	// not on their request; see [ReplyWeight].
	Replies *Budget
	// Batches takes the place of Decoded on a stream of checks, where a batch stays in
	// memory until the client reads its reply. Large sends use it too.
	Batches *Budget
}

// NewMemory returns the budgets of one node.
func NewMemory() *Memory {
	return &Memory{
		Bodies:            newBudget(128<<20, SmallBytes),
		AnonymousBodies:   newBudget(16<<20, SmallBytes),
		Messages:          newBudget(128<<20, SmallBytes),
		AnonymousMessages: newBudget(16<<20, SmallBytes),
		Decoded:           newBudget(192<<20, SmallWeight),
		Replies:           newBudget(96<<20, SmallWeight),
		Batches:           newBudget(128<<20, 0),
	}
}

// ReserveForSend waits until the caller in ctx may use that much memory for the copies
// of the messages that it sends.
func (m *Memory) ReserveForSend(ctx context.Context, bytes int) (release func(), err error) {
	if bytes <= SmallWeight {
		return func() {}, nil
	}
	share, err := m.Batches.Take(ctx, access.CallerOf(ctx).ID(), bytes)
	return share.Return, err
}

// Weight estimates the memory that a request and its reply take once decoded.
func Weight(bytes, entries int) int { return 4*bytes + 256*entries }

// ReplyWeight estimates the memory that it takes to build and encode a reply that lists
// that many definitions or changes.
func ReplyWeight(items int) int { return 1024 * items }

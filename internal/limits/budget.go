// Package limits bounds the memory that requests take, each and all together.
//
// A few megabytes of tiny list entries would decode to hundreds. So entries are
// counted before or while they are decoded, and a large request must first get its
// estimated size from a [Budget].
package limits

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// SmallBytes is the most that a request may take on the wire without asking.
	SmallBytes = 16 << 10
	budgetWait = 5 * time.Second
)

// Memory is a node's budgets. They are apart so that whoever holds one never waits
// for the same one, and so that strangers can use up only their own.
type Memory struct {
	// Bodies is for requests as they came, and Strangers for those whose token has
	// not been seen yet.
	Bodies, Strangers *Budget
	// Decoded is for what they turn into; see [Weight].
	Decoded *Budget
}

// NewMemory returns the budgets of one node.
func NewMemory() *Memory {
	return &Memory{
		Bodies:    newBudget(128<<20, SmallBytes),
		Strangers: newBudget(16<<20, SmallBytes),
		Decoded:   newBudget(192<<20, 256<<10),
	}
}

// Weight estimates the memory that a request and its reply take once decoded.
func Weight(bytes, entries int) int { return 4*bytes + 256*entries }

// Budget is an amount of memory to share. It is safe for concurrent use.
type Budget struct {
	left *semaphore.Weighted
	// No request takes more than half, so a second can always run beside it.
	free, most int
}

func newBudget(bytes, free int) *Budget {
	return &Budget{semaphore.NewWeighted(int64(bytes)), free, bytes / 2}
}

// Share is what a request took. The zero Share is nothing.
type Share struct {
	from  *Budget
	bytes int64
}

// Return gives the share back, once.
func (s *Share) Return() {
	if s.from != nil {
		s.from.left.Release(s.bytes)
		s.from = nil
	}
}

// Take waits a few seconds for its turn.
func (b *Budget) Take(ctx context.Context, bytes int) (Share, error) {
	share, err := b.TakeNow(bytes)
	if err == nil {
		return share, nil
	}
	ctx, cancel := context.WithTimeout(ctx, budgetWait)
	defer cancel()
	if share = (Share{b, int64(min(bytes, b.most))}); b.left.Acquire(ctx, share.bytes) != nil {
		return Share{}, err
	}
	return share, nil
}

// TakeNow is for memory that is in use already, and would stay so during a wait.
func (b *Budget) TakeNow(bytes int) (Share, error) {
	if bytes <= b.free {
		return Share{}, nil
	}
	if share := (Share{b, int64(min(bytes, b.most))}); b.left.TryAcquire(share.bytes) {
		return share, nil
	}
	return Share{}, api.Errorf(api.CodeUnavailable, "this node is busy with other large requests; try again")
}

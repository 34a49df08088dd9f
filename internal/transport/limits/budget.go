// Package limits bounds the memory that requests take, each and all together.
//
// A few megabytes of tiny list entries would decode to hundreds. So entries are
// counted before or while they are decoded, and a large request must first get its
// estimated size from a [Budget].
package limits

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// SmallBytes is the most that a request may take on the wire without asking.
	SmallBytes = 16 << 10
	budgetWait = 5 * time.Second
)

// Memory is a node's budgets. They are apart so that one door cannot use up the
// other's, and strangers only their own.
type Memory struct {
	// Bodies is for HTTP requests as they came, and Strangers for those whose token
	// has not been seen yet. Messages and Logins are the same for gRPC.
	Bodies, Strangers, Messages, Logins *Budget
	// Decoded is for what they turn into; see [Weight]. Batches is that for a stream
	// of checks, which holds each until its client takes the answer.
	Decoded, Batches *Budget
}

// NewMemory returns the budgets of one node.
func NewMemory() *Memory {
	return &Memory{
		Bodies: newBudget(128<<20, SmallBytes), Strangers: newBudget(16<<20, SmallBytes),
		Messages: newBudget(128<<20, SmallBytes), Logins: newBudget(16<<20, SmallBytes),
		Decoded: newBudget(192<<20, 256<<10), Batches: newBudget(128<<20, 0),
	}
}

// Weight estimates the memory that a request and its reply take once decoded.
func Weight(bytes, entries int) int { return 4*bytes + 256*entries }

// Budget is an amount of memory to share. No request takes more than half, and no
// holder, so another can always run beside it. It is safe for concurrent use.
type Budget struct {
	size, free, half int

	mu       sync.Mutex
	left     int
	byHolder map[string]int
	waiting  []*wish // at most one for each connection or call
}

// A wish is a share's wait for more. granted is closed once it has it.
type wish struct {
	holder      string
	held, bytes int
	granted     chan struct{}
}

func newBudget(bytes, free int) *Budget {
	return &Budget{size: bytes, free: free, half: bytes / 2, left: bytes, byHolder: map[string]int{}}
}

// Share returns an empty share. holder is a token or an address, or empty for a
// caller who needs no token and may have the whole budget.
func (b *Budget) Share(holder string) Share { return Share{from: b, holder: holder} }

// Take is [Share.Grow] for a new share.
func (b *Budget) Take(ctx context.Context, holder string, bytes int) (Share, error) {
	share := b.Share(holder)
	err := share.Grow(ctx, bytes)
	return share, err
}

func (b *Budget) cost(bytes int) int {
	if bytes <= b.free {
		return 0
	}
	return min(bytes, b.half)
}

func (b *Budget) take(holder string, bytes int) bool {
	if bytes > b.left || (holder != "" && b.byHolder[holder]+bytes > b.half) {
		return false
	}
	b.left -= bytes
	b.byHolder[holder] += bytes
	return true
}

// give serves every wish that fits, so one that does not holds up no other.
func (b *Budget) give(holder string, bytes int) {
	b.left += bytes
	if b.byHolder[holder] -= bytes; b.byHolder[holder] == 0 {
		delete(b.byHolder, holder)
	}
	b.waiting = slices.DeleteFunc(b.waiting, func(w *wish) bool {
		fits := b.take(w.holder, w.bytes)
		if fits {
			close(w.granted)
		}
		return fits
	})
	b.unjam()
}

// unjam lets the largest share go over the limit when all that could make room are
// waiting for it themselves. That one stays the largest, so no second follows it.
func (b *Budget) unjam() {
	if !slices.ContainsFunc(b.waiting, func(w *wish) bool { return w.held > 0 }) {
		return
	}
	stuck, all := map[string]int{}, 0
	for _, w := range b.waiting {
		stuck[w.holder] += w.held
		all += w.held
	}
	var largest *wish
	for _, w := range b.waiting {
		jammed := stuck[w.holder] == b.byHolder[w.holder] && (w.bytes <= b.left || all == b.size-b.left)
		if jammed && w.held > 0 && (largest == nil || w.held > largest.held) {
			largest = w
		}
	}
	if largest != nil {
		b.left -= largest.bytes
		b.byHolder[largest.holder] += largest.bytes
		b.waiting = slices.DeleteFunc(b.waiting, func(w *wish) bool { return w == largest })
		close(largest.granted)
	}
}

// Share is what one request holds. It is not safe for concurrent use.
type Share struct {
	from   *Budget
	holder string
	bytes  int
}

// Return gives the share back. The zero Share has nothing to give.
func (s *Share) Return() {
	if s.bytes > 0 {
		s.Resize(0)
	}
}

// Resize reports whether the share now covers that many bytes. It does not wait.
func (s *Share) Resize(bytes int) bool {
	b := s.from
	cost := b.cost(bytes)
	if cost == s.bytes {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if cost < s.bytes {
		b.give(s.holder, s.bytes-cost)
	} else if !b.take(s.holder, cost-s.bytes) {
		return false
	}
	s.bytes = cost
	return true
}

// Grow is Resize that waits a few seconds for room.
func (s *Share) Grow(ctx context.Context, bytes int) error {
	if s.Resize(bytes) {
		return nil
	}
	b := s.from
	w := &wish{s.holder, s.bytes, b.cost(bytes) - s.bytes, make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.take(w.holder, w.bytes) {
		b.waiting = append(b.waiting, w)
		b.unjam()
		b.mu.Unlock()
		select {
		case <-w.granted:
		case <-time.After(budgetWait):
		case <-ctx.Done():
		}
		b.mu.Lock()
		if i := slices.Index(b.waiting, w); i >= 0 {
			b.waiting = slices.Delete(b.waiting, i, i+1)
			return ErrBusy()
		}
	}
	s.bytes += w.bytes
	return nil
}

// ErrBusy returns the error for a request that found no room.
func ErrBusy() error {
	return api.Errorf(api.CodeUnavailable, "this node is busy with other large requests; try again")
}

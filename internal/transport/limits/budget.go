package limits

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

// maxWait is how long a request waits for room.
const maxWait = 5 * time.Second

// Budget is an amount of memory that requests share. No request and no owner gets more
// than half, so that another can always run too. It is safe for concurrent use.
//
// It differs from a weighted semaphore in three ways: it caps each owner, a waiter that
// does not fit blocks no other, and a share can grow as its request arrives.
type Budget struct {
	size int
	// exempt is the largest share that costs nothing.
	exempt int

	mu      sync.Mutex
	left    int
	byOwner map[string]int
	waiters []*waiter // at most one for each connection or call
}

// A waiter is a share that waits to grow.
type waiter struct {
	owner        string
	held, wanted int
	// granted is closed once the wanted bytes are reserved.
	granted chan struct{}
}

func newBudget(size, exempt int) *Budget {
	return &Budget{size: size, exempt: exempt, left: size, byOwner: map[string]int{}}
}

// Share returns an empty share. owner is a token's id or an address. It is empty for a
// caller who needs no token, and who may use the whole budget.
func (b *Budget) Share(owner string) Share { return Share{budget: b, owner: owner} }

// Take is [Share.Grow] for a new share.
func (b *Budget) Take(ctx context.Context, owner string, bytes int) (Share, error) {
	share := b.Share(owner)
	err := share.Grow(ctx, bytes)
	return share, err
}

func (b *Budget) cost(bytes int) int {
	if bytes <= b.exempt {
		return 0
	}
	return min(bytes, b.size/2)
}

// tryReserve, release and breakDeadlock need the lock.
func (b *Budget) tryReserve(owner string, bytes int) bool {
	if bytes > b.left || (owner != "" && b.byOwner[owner]+bytes > b.size/2) {
		return false
	}
	b.left -= bytes
	b.byOwner[owner] += bytes
	return true
}

// release wakes every waiter that then fits.
func (b *Budget) release(owner string, bytes int) {
	b.left += bytes
	b.byOwner[owner] -= bytes
	if b.byOwner[owner] == 0 {
		delete(b.byOwner, owner)
	}
	b.waiters = slices.DeleteFunc(b.waiters, func(w *waiter) bool {
		fits := b.tryReserve(w.owner, w.wanted)
		if fits {
			close(w.granted)
		}
		return fits
	})
	b.breakDeadlock()
}

// breakDeadlock lets the largest waiting share exceed the limit when every share that
// could make room is itself waiting to grow. That share stays the largest, so no second
// one exceeds the limit after it.
func (b *Budget) breakDeadlock() {
	if !slices.ContainsFunc(b.waiters, func(w *waiter) bool { return w.held > 0 }) {
		return
	}
	blocked := 0 // bytes that waiters hold
	blockedByOwner := map[string]int{}
	for _, w := range b.waiters {
		blocked += w.held
		blockedByOwner[w.owner] += w.held
	}
	allBlocked := blocked == b.size-b.left
	var largest *waiter
	for _, w := range b.waiters {
		ownerBlocked := blockedByOwner[w.owner] == b.byOwner[w.owner]
		deadlocked := ownerBlocked && (w.wanted <= b.left || allBlocked)
		if deadlocked && w.held > 0 && (largest == nil || w.held > largest.held) {
			largest = w
		}
	}
	if largest != nil {
		b.left -= largest.wanted
		b.byOwner[largest.owner] += largest.wanted
		b.waiters = slices.DeleteFunc(b.waiters, func(w *waiter) bool { return w == largest })
		close(largest.granted)
	}
}

// Share is the part of a budget that one request holds. It is not safe for concurrent use.
type Share struct {
	budget *Budget
	owner  string
	bytes  int
}

// Empty reports whether the share holds nothing.
func (s *Share) Empty() bool { return s.bytes == 0 }

// Return gives the share back. It does nothing to an empty or zero Share.
func (s *Share) Return() {
	if s.bytes > 0 {
		s.Resize(0)
	}
}

// Resize makes the share cover that many bytes, and reports whether there was room. It
// does not wait.
func (s *Share) Resize(bytes int) bool {
	b := s.budget
	cost := b.cost(bytes)
	if cost == s.bytes {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if cost < s.bytes {
		b.release(s.owner, s.bytes-cost)
	} else if !b.tryReserve(s.owner, cost-s.bytes) {
		return false
	}
	s.bytes = cost
	return true
}

// Grow is like Resize, but waits a few seconds for room.
func (s *Share) Grow(ctx context.Context, bytes int) error {
	if s.Resize(bytes) {
		return nil
	}
	b := s.budget
	w := &waiter{owner: s.owner, held: s.bytes, wanted: b.cost(bytes) - s.bytes, granted: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.tryReserve(w.owner, w.wanted) {
		b.waiters = append(b.waiters, w)
		b.breakDeadlock()
		b.mu.Unlock()
		select {
		case <-w.granted:
		case <-time.After(maxWait):
		case <-ctx.Done():
		}
		b.mu.Lock()
		if i := slices.Index(b.waiters, w); i >= 0 {
			b.waiters = slices.Delete(b.waiters, i, i+1)
			return ErrBusy()
		}
	}
	s.bytes += w.wanted
	return nil
}

// ErrBusy returns the error for a request that found no room.
func ErrBusy() error {
	return api.Errorf(api.CodeUnavailable, "this node is busy with other large requests; try again")
}

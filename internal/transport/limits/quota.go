package limits

import (
	"sync"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
)

// Quota bounds how many of something are open on a node, such as streams. One token
// may hold half. It is safe for concurrent use.
type Quota struct {
	what  string
	limit int

	mu      sync.Mutex
	total   int
	byToken map[string]int
}

// NewQuota returns an unused quota. what is a plural noun for error messages.
func NewQuota(what string, limit int) *Quota {
	return &Quota{what: what, limit: limit, byToken: map[string]int{}}
}

// Acquire counts one more for the caller, or fails at once.
func (q *Quota) Acquire(caller access.Caller) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.total >= q.limit {
		return api.Errorf(api.CodeUnavailable, "this node has %d open %s, which is the limit", q.limit, q.what)
	}
	if id := caller.ID(); id != "" {
		if held := q.byToken[id]; 2*held >= q.limit {
			return api.Errorf(api.CodeUnavailable, "%s has %d open %s on this node, which is the limit", caller.Token, held, q.what)
		}
		q.byToken[id]++
	}
	q.total++
	return nil
}

// Release undoes one Acquire of the caller with that [access.Caller.ID].
func (q *Quota) Release(tokenID string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.total--
	if tokenID == "" {
		return
	}
	q.byToken[tokenID]--
	if q.byToken[tokenID] == 0 {
		delete(q.byToken, tokenID)
	}
}

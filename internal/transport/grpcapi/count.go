package grpcapi

import (
	"sync"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
)

// A count bounds the open streams or calls of a node. One token may hold half.
type count struct {
	what  string
	limit int

	mu      sync.Mutex
	all     int
	byToken map[string]int
}

func newCount(what string, limit int) *count {
	return &count{what: what, limit: limit, byToken: map[string]int{}}
}

func (c *count) add(caller access.Caller) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all >= c.limit {
		return api.Errorf(api.CodeUnavailable, "this node has %d open %s, which is the limit", c.limit, c.what)
	}
	if id := caller.ID(); id != "" {
		if held := c.byToken[id]; 2*held >= c.limit {
			return api.Errorf(api.CodeUnavailable, "%s has %d open %s on this node, which is the limit", caller.Token, held, c.what)
		}
		c.byToken[id]++
	}
	c.all++
	return nil
}

func (c *count) remove(tokenID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all--
	if tokenID != "" {
		if c.byToken[tokenID]--; c.byToken[tokenID] == 0 {
			delete(c.byToken, tokenID)
		}
	}
}

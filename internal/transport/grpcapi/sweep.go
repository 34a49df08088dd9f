package grpcapi

import (
	"time"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// One sweep of all calls spares each a timer.
	sweepEvery = 250 * time.Millisecond
	// A message gets as long as an HTTP body does.
	messagePatiences = 6
)

func (g *guard) keepSweeping(stop <-chan struct{}) {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-stop:
			return
		}
		for key := range g.meters.Range {
			if m, ok := key.(*meter); ok {
				m.sweep()
			}
		}
	}
}

// sweep fails the calls whose message is overdue or whose token has ended. A reply
// that the client does not take can be dropped only with the connection.
func (m *meter) sweep() {
	failures, unread := map[*call]error{}, false
	m.mu.Lock()
	for _, c := range m.calls {
		if !c.ended && !c.due && c.held == 0 {
			continue
		}
		if c.waited += sweepEvery; c.ended {
			unread = unread || c.waited > idlePatiences*m.guard.patience
		} else if err := c.overdue(); err != nil {
			failures[c] = err
		}
	}
	m.mu.Unlock()
	for c, err := range failures {
		c.fail(err)
	}
	if unread {
		m.guard.meters.Delete(m)
		go m.Close() //nolint:errcheck // TLS may wait to say goodbye
	}
}

func (c *call) overdue() error {
	g := c.meter.guard
	if limit := messagePatiences * g.patience; c.waited > limit {
		return api.Errorf(api.CodeUnavailable, "a message has been under way for %v, which is the limit", limit)
	}
	if c.holder == "" {
		return nil
	}
	return g.Guard.Ended(c.holder)
}

package grpcmeter

import (
	"time"

	"github.com/shardwarden/shardwarden/api"
)

// A periodic sweep of all calls is cheaper than a timer for each.
const sweepInterval = 250 * time.Millisecond

func (m *Meter) sweepUntil(stop <-chan struct{}) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-stop:
			return
		}
		for key := range m.conns.Range {
			if c, ok := key.(*conn); ok {
				c.sweep()
			}
		}
	}
}

// sweep aborts the calls that wait for a message which is overdue, or whose token has
// ended. If a reply has stayed unread for too long it closes the connection, since
// grpc-go has no other way to drop that reply.
func (c *conn) sweep() {
	toAbort := map[*Call]error{}
	replyUnread := false
	c.mu.Lock()
	for _, call := range c.calls {
		idle := !call.finished && !call.needsMessage && call.buffered == 0
		if idle {
			continue
		}
		call.stalledFor += sweepInterval
		if call.finished {
			replyUnread = replyUnread || call.stalledFor > c.meter.config.ReplyTimeout
		} else if err := call.checkStalled(); err != nil {
			toAbort[call] = err
		}
	}
	c.mu.Unlock()

	for call, err := range toAbort {
		call.abort(err)
	}
	if replyUnread {
		c.meter.conns.Delete(c)
		go c.Close() //nolint:errcheck // it may block while TLS sends its closing alert
	}
}

// checkStalled returns why the call may wait no longer, or nil. It needs the lock.
func (c *Call) checkStalled() error {
	config := &c.conn.meter.config
	if c.stalledFor > config.MessageTimeout {
		return api.Errorf(api.CodeUnavailable, "a message has been under way for %v, which is the limit", config.MessageTimeout)
	}
	if c.caller.Token == nil {
		return nil
	}
	return config.CheckToken(c.caller.ID())
}

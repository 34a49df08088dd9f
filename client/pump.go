package client

import (
	"sync"
	"sync/atomic"
)

// maxNotices may wait for Pump. Further ones are dropped.
const maxNotices = 65536

// A pump holds the callbacks that must run on the game's goroutine.
type pump struct {
	// submitted and notices count the callbacks that are due, to bound them.
	submitted, notices atomic.Int32
	running            atomic.Bool
	overflow           problemLog

	mu    sync.Mutex
	ready []func()
}

func (q *pump) add(callback func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ready = append(q.ready, callback)
}

func (q *pump) count() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.ready)
}

func (q *pump) pop() func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	callback := q.ready[0]
	q.ready[0] = nil
	q.ready = q.ready[1:]
	return callback
}

// Pump runs, on the caller's goroutine, the callbacks of [Player.Submit] whose verdicts
// have come, and [Config.OnNotice]. Call it once a tick. It does not wait: what becomes
// due while it runs is left for the next call.
//
// If Pump is running already, on this goroutine or another, it returns at once. If a
// callback panics, so does Pump, and the rest remain due.
func (c *Client) Pump() {
	q := &c.pump
	if !q.running.CompareAndSwap(false, true) {
		return
	}
	defer q.running.Store(false)
	c.measureTick()
	for range q.count() {
		callback := q.pop()
		callback()
	}
}

// notify keeps a notice for Pump.
func (c *Client) notify(notice Notice) {
	q := &c.pump
	if c.config.OnNotice == nil {
		return
	}
	if q.notices.Add(1) > maxNotices {
		q.notices.Add(-1)
		if q.overflow.isNew("full") {
			c.log.Warn("notices are being dropped; is Pump called?", "shard", c.config.Shard)
		}
		return
	}
	q.add(func() {
		q.notices.Add(-1)
		c.config.OnNotice(notice)
	})
}

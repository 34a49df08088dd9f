package client

import (
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/intervals"
)

const (
	// Intervals of longer rules are written to the store while the stay goes on. They
	// then follow a player whose shard has died.
	writeBehindAboveMS = 2000
	writeBehindEvery   = 50 * time.Millisecond
)

// writeBehind lists the players who have opened such intervals.
type writeBehind struct {
	players playerList
	wake    signal
}

// note needs the player's lock, and does not allocate.
func (w *writeBehind) note(p *Player) {
	if w.players.add(p, &p.changedLink) {
		w.wake.raise()
	}
}

func (c *Client) keepWritingBehind() {
	for c.writeBehind.wake.await(c.life) {
		var writes []batchItem
		c.writeBehind.players.drain(func(p *Player) {
			if w := p.nextWrite(); w != nil {
				writes = append(writes, w)
			}
		})
		c.batcher.add(writes...)
		pause(c.life, writeBehindEvery)
	}
}

// A write takes the intervals that a player has opened or lengthened to the store.
type write struct {
	player *Player
	keys   map[intervals.Key]bool
}

// nextWrite returns nil if a write is queued already.
func (p *Player) nextWrite() *write {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.writeQueued {
		return nil
	}
	p.writeQueued = true
	return &write{player: p}
}

func (w *write) addTo(b *batch) {
	p := w.player
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writeQueued = false
	// The store would ignore it. The answer to the connect brings the player back here,
	// and a disconnect has all intervals anyway.
	if p.phase != deciding || !p.confirmed {
		return
	}
	w.keys = map[intervals.Key]bool{}
	opened := &api.OpenedIntervals{Identity: p.identity, Connection: p.connection, LastLift: p.lastLift}
	for key, left := range p.table.TakeChanged(p.client.now()) {
		w.keys[key] = true
		opened.Intervals = append(opened.Intervals, p.client.wireInterval(key, left))
	}
	if len(w.keys) == 0 {
		return
	}
	b.request.Opened = append(b.request.Opened, opened)
	b.writes = append(b.writes, w)
	b.countBytes(opened)
}

// failed leaves the keys to the player's next write, which may be this one again.
func (w *write) failed(err *api.Error) (again bool) {
	if isMalformed(err) {
		return false
	}
	p := w.player
	p.mu.Lock()
	defer p.mu.Unlock()
	p.table.MarkChanged(w.keys)
	again = !p.writeQueued
	p.writeQueued = true
	return again
}

func (c *Client) wireInterval(key intervals.Key, left time.Duration) *api.OpenInterval {
	wire := &api.OpenInterval{RpcId: key.RPCID, TargetId: key.Target, Method: key.Method, LeftMs: roundUpMS(left)}
	if key.PerShard {
		wire.Shard = c.config.Shard
	}
	return wire
}

// wireIntervals returns all that are open, with the time that they have left now.
func (c *Client) wireIntervals(table *intervals.Table) []*api.OpenInterval {
	var open []*api.OpenInterval
	for key, left := range table.Open(c.now()) {
		open = append(open, c.wireInterval(key, left))
	}
	return open
}

// mergeIntervals leaves out those that hold on another shard. The store keeps them.
func (c *Client) mergeIntervals(table *intervals.Table, open []*api.OpenInterval) {
	now := c.now()
	lag := c.clockLag()
	for _, wire := range open {
		if wire.GetShard() == "" || wire.GetShard() == c.config.Shard {
			key := intervals.Key{RPCID: wire.GetRpcId(), Target: wire.GetTargetId(), Method: wire.GetMethod(), PerShard: wire.GetShard() != ""}
			table.Merge(now, key, lag+time.Duration(wire.GetLeftMs())*time.Millisecond)
		}
	}
}

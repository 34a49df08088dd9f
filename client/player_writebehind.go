package client

import (
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/client/internal/playerbatch"
	"github.com/shardwarden/shardwarden/client/internal/retry"
	"github.com/shardwarden/shardwarden/internal/shared/intervals"
)

const (
	// Intervals longer than this are written to the store while the stay goes on, so that
	// they follow the player even if this shard dies.
	writeBehindAboveMS  = 2000
	writeBehindInterval = 50 * time.Millisecond
)

// writeBehind lists the players who have opened long intervals that are not written yet.
type writeBehind struct {
	players playerList
	wake    async.Signal
}

// add needs the player's lock, and does not allocate.
func (w *writeBehind) add(p *Player) {
	added := w.players.add(p, &p.changedLink)
	if added {
		w.wake.Notify()
	}
}

func (c *Client) runWriteBehind() {
	for c.writeBehind.wake.Wait(c.life) {
		var writes []playerbatch.Item
		c.writeBehind.players.drain(func(p *Player) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if !p.writeQueued {
				p.writeQueued = true
				writes = append(writes, &intervalWrite{player: p})
			}
		})
		c.playerRequests.Add(writes...)
		async.Sleep(c.life, writeBehindInterval)
	}
}

// An intervalWrite sends the store the intervals that a player has opened or lengthened.
type intervalWrite struct {
	player *Player
	// keys are those of the latest attempt.
	keys map[intervals.Key]bool
}

func (w *intervalWrite) AddTo(batch *playerbatch.Batch) {
	p := w.player
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writeQueued = false
	// The store would ignore the write. Nothing is lost: the answer to the connect lists the
	// player for another write, and a disconnect carries all intervals.
	if p.phase != deciding || !p.confirmed {
		return
	}
	w.keys = map[intervals.Key]bool{}
	opened := &api.OpenedIntervals{Identity: p.identity, Connection: p.connection, LastLift: p.lastLift}
	for key, left := range p.table.TakeChanged(p.client.now()) {
		w.keys[key] = true
		opened.Intervals = append(opened.Intervals, p.client.intervalToWire(key, left))
	}
	if len(w.keys) > 0 {
		batch.AddWrite(w, opened)
	}
}

// Failed leaves the keys to the player's next write. That is this one, unless another is queued.
func (w *intervalWrite) Failed(err *api.Error) (again bool) {
	if retry.IsMalformed(err) {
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

func (c *Client) intervalToWire(key intervals.Key, left time.Duration) *api.OpenInterval {
	wire := &api.OpenInterval{RpcId: key.RPCID, TargetId: key.Target, Method: key.Method, LeftMs: roundUpMS(left)}
	if key.PerShard {
		wire.Shard = c.config.Shard
	}
	return wire
}

// openIntervalsToWire returns all open intervals, with the time that they have left now.
func (c *Client) openIntervalsToWire(table *intervals.Table) []*api.OpenInterval {
	var open []*api.OpenInterval
	for key, left := range table.Open(c.now()) {
		open = append(open, c.intervalToWire(key, left))
	}
	return open
}

// mergeIntervals adds the intervals that came with a connect's answer. It leaves out those
// that apply only on another shard, which the store keeps.
func (c *Client) mergeIntervals(table *intervals.Table, open []*api.OpenInterval) {
	now := c.now()
	lag := c.clockLag()
	for _, wire := range open {
		perShard := wire.GetShard() != ""
		if perShard && wire.GetShard() != c.config.Shard {
			continue
		}
		key := intervals.Key{RPCID: wire.GetRpcId(), Target: wire.GetTargetId(), Method: wire.GetMethod(), PerShard: perShard}
		table.Merge(now, key, lag+time.Duration(wire.GetLeftMs())*time.Millisecond)
	}
}

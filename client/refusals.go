package client

import (
	"slices"
	"sync"

	"github.com/shardwarden/shardwarden/internal/shared/recording"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

const maxOverflowRows = playersPerReport

// Refusals counts, by reason, the calls that the client has refused by itself. The nodes'
// metrics count the calls that a node refused.
func (c *Client) Refusals() map[registry.Reason]uint64 {
	c.recordPendingRefusals()
	return c.recorder.Counts(false)
}

// ShadowRefusals is [Client.Refusals] for the calls that Shadow let through.
func (c *Client) ShadowRefusals() map[registry.Reason]uint64 {
	c.recordPendingRefusals()
	return c.recorder.Counts(true)
}

// recordRefusals gives count refusals of one kind to the log and the next report. The first
// of them supplies the reason and the message.
func (c *Client) recordRefusals(identity string, rpcID int32, count int, first *Verdict) {
	var refused recording.Refusal
	c.describeRefusal(&refused, identity, rpcID, first)
	c.recorder.Refused(&refused, count, func() string { return first.Message() })
}

// describeRefusal fills in refused. Returning a struct would make a refused Check measurably slower.
func (c *Client) describeRefusal(refused *recording.Refusal, identity string, rpcID int32, verdict *Verdict) {
	refused.RPCID = rpcID
	refused.Reason = string(verdict.refusal.ruling.Reason)
	refused.Shadow = verdict.Shadowed
	refused.Shard = c.config.Shard
	refused.Identity = identity
}

// pendingRefusals are the refusals of joined players that have not been recorded yet.
// Recording takes shared locks and may allocate, so TryCheck only counts.
//
// Each player counts one kind of refusal in its own refusedCount field. Further kinds go to
// the overflow. When that is full they are recorded at once, but without their sender.
type pendingRefusals struct {
	// players lists those whose refusedCount is above 0.
	players playerList
	// recording keeps Refusals from missing the counts that another goroutine has just taken.
	recording sync.Mutex

	mu       sync.Mutex
	overflow []overflowRow
	indexOf  map[overflowKey]int
}

type overflowKey struct {
	player *Player
	kind   tally.Verdict
}

type overflowRow struct {
	overflowKey
	count int
	first Verdict
}

// allocate sets the overflow's memory aside. It is called when the first player joins.
func (r *pendingRefusals) allocate() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.overflow = make([]overflowRow, 0, maxOverflowRows)
	r.indexOf = make(map[overflowKey]int, maxOverflowRows)
}

// countOverflow counts a refusal of another kind than the one in the player. It does not allocate.
func (c *Client) countOverflow(p *Player, rpcID int32, verdict *Verdict) {
	if c.mirror.definition(rpcID) == nil {
		rpcID = 0 // a player can make up any number of ids
	}
	kind := verdict.kind(rpcID)
	hadRoom := c.pendingRefusals.addOverflow(overflowKey{p, kind}, verdict)
	if !hadRoom {
		c.recorder.RefusedAnonymously(kind)
	}
}

func (r *pendingRefusals) addOverflow(key overflowKey, verdict *Verdict) (hadRoom bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if index, found := r.indexOf[key]; found {
		r.overflow[index].count++
		return true
	}
	if len(r.overflow) == cap(r.overflow) {
		return false
	}
	r.indexOf[key] = len(r.overflow)
	r.overflow = append(r.overflow, overflowRow{overflowKey: key, count: 1, first: *verdict})
	return true
}

func (r *pendingRefusals) takeOverflow() []overflowRow {
	r.mu.Lock()
	defer r.mu.Unlock()
	rows := slices.Clone(r.overflow)
	clear(r.overflow)
	clear(r.indexOf)
	r.overflow = r.overflow[:0]
	return rows
}

func (c *Client) recordPendingRefusals() {
	r := &c.pendingRefusals
	r.recording.Lock()
	defer r.recording.Unlock()
	r.players.drain(func(p *Player) {
		p.mu.Lock()
		rpcID := p.refusedKind.RPCID
		count := p.refusedCount
		first := p.firstRefusal
		p.refusedCount = 0
		p.firstRefusal = Verdict{}
		p.mu.Unlock()
		if count > 0 {
			c.recordRefusals(p.identity, rpcID, count, &first)
		}
	})
	for _, row := range r.takeOverflow() {
		c.recordRefusals(row.player.identity, row.kind.RPCID, row.count, &row.first)
	}
}

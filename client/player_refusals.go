package client

import (
	"slices"
	"sync"

	"github.com/shardwarden/shardwarden/internal/shared/refusals"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

// overflowRows is as many as one report has players.
const overflowRows = playersPerReport

// A refusalCount counts refusals of one player with the same RPC and reason.
type refusalCount struct {
	reason   registry.Reason
	count    int
	rpcID    int32
	shadowed bool
}

// A refusalRow also has the first of them, for its message.
type refusalRow struct {
	refusalCount
	first Verdict
}

func countOne(rpcID int32, verdict *Verdict) refusalCount {
	return refusalCount{reason: verdict.ruling.Reason, count: 1, rpcID: rpcID, shadowed: verdict.Shadowed}
}

// localRefusals holds the refusals of joined players until collectRefusals logs and
// tallies them. Each player has one row. Refusals of a second kind go to the overflow,
// and lose their sender when that is full.
type localRefusals struct {
	players playerList
	// collecting keeps Refusals from missing what another goroutine has just taken.
	collecting sync.Mutex

	mu        sync.Mutex
	overflow  []overflowRow
	positions map[overflowKey]int
}

type overflowKey struct {
	player  *Player
	verdict tally.Verdict
}

type overflowRow struct {
	player *Player
	refusalRow
}

// init sets the overflow's memory aside, before the first player joins.
func (l *localRefusals) init() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.overflow = make([]overflowRow, 0, overflowRows)
	l.positions = make(map[overflowKey]int, overflowRows)
}

// countRefusal needs the player's lock, and does not allocate.
func (p *Player) countRefusal(rpcID int32, verdict *Verdict) {
	row := &p.refused
	switch {
	case row.count == 0:
		*row = countOne(rpcID, verdict)
		p.firstRefusal = *verdict
		p.client.localRefusals.players.add(p, &p.refusedLink)
	case row.rpcID == rpcID && row.reason == verdict.ruling.Reason && row.shadowed == verdict.Shadowed:
		row.count++
	default:
		p.countOverflow(rpcID, verdict)
	}
}

func (p *Player) countOverflow(rpcID int32, verdict *Verdict) {
	c := p.client
	if c.mirror.definition(rpcID) == nil {
		rpcID = 0 // a player can make up any number of ids
	}
	alike := tally.Verdict{RPCID: rpcID, Reason: string(verdict.ruling.Reason), Shadow: verdict.Shadowed}
	if !c.localRefusals.add(overflowKey{p, alike}, verdict) {
		c.reporter.tally.Drop(alike, 1)
		c.refusals.Skip(&refusals.Entry{Reason: alike.Reason, Shadow: alike.Shadow}, 1)
	}
}

// add reports whether there was room.
func (l *localRefusals) add(key overflowKey, verdict *Verdict) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if position, found := l.positions[key]; found {
		l.overflow[position].count++
		return true
	}
	if len(l.overflow) == cap(l.overflow) {
		return false
	}
	l.positions[key] = len(l.overflow)
	l.overflow = append(l.overflow, overflowRow{key.player, refusalRow{countOne(key.verdict.RPCID, verdict), *verdict}})
	return true
}

func (l *localRefusals) takeOverflow() []overflowRow {
	l.mu.Lock()
	defer l.mu.Unlock()
	rows := slices.Clone(l.overflow)
	clear(l.overflow)
	clear(l.positions)
	l.overflow = l.overflow[:0]
	return rows
}

// collectRefusals moves joined players' refusals to the log and the next report.
func (c *Client) collectRefusals() {
	l := &c.localRefusals
	l.collecting.Lock()
	defer l.collecting.Unlock()
	l.players.drain(func(p *Player) {
		p.mu.Lock()
		row := refusalRow{p.refused, p.firstRefusal}
		p.refused = refusalCount{}
		p.firstRefusal = Verdict{}
		p.mu.Unlock()
		c.recordRow(p.identity, &row)
	})
	for _, row := range l.takeOverflow() {
		c.recordRow(row.player.identity, &row.refusalRow)
	}
}

func (c *Client) recordRow(identity string, row *refusalRow) {
	if row.count == 0 {
		return
	}
	alike := tally.Verdict{RPCID: row.rpcID, Reason: string(row.reason), Shadow: row.shadowed}
	c.reporter.tally.Refuse("", identity, alike, int64(row.count), func() string { return row.first.Message() })
	entry := &refusals.Entry{Reason: alike.Reason, Shard: c.config.Shard, Identity: identity, RPCID: alike.RPCID, Shadow: alike.Shadow}
	if turn, ok := c.refusals.Admit(entry); ok {
		c.refusals.WriteCall(turn, entry, row.first.Message())
	}
	if row.count > 1 {
		c.refusals.RepeatMany(entry, row.count-1)
	}
}

// Package tally adds up verdicts in bounded memory, cheaply enough to do it in every check.
// Nodes and the Go client both use it, and drain it about once a second.
//
// Totals by RPC and reason are always exact. Who was refused is kept for a fixed number of
// players. When there is no room, a newcomer takes one point of credit from a player, and
// takes the place of one who has none left. Each refusal earns a point, so a flood of
// one-time identities cannot hide a spammer.
package tally

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	// rowsPerPlayer keeps one who rotates ids from taking the room of others.
	rowsPerPlayer = 16
	// Only one newcomer in evictEvery tries to take a place, which bounds the cost of a flood.
	evictEvery = 64
	// With this many refusals dropped for each place, most of the players that were kept are
	// an arbitrary sample. Only half are drained then, to spare a store that is under a flood.
	floodFactor = 16
)

// Verdict is what calls that are counted together have in common.
type Verdict struct {
	RPCID int32
	// Reason is empty for calls that were plainly accepted.
	Reason string
	Shadow bool
}

// Blames reports whether the verdict is a refusal that its sender caused.
func (v Verdict) Blames() bool {
	return !v.Shadow && registry.Reason(v.Reason).BlamesSender()
}

// Row counts the refusals of one player that have the same verdict and shard.
type Row struct {
	Verdict
	Shard string
	// Message and At are those of the first refusal.
	Message string
	At      time.Time
	Count   int64

	// blames saves looking up [Verdict.Blames] for each refusal.
	blames bool
}

// Player has the refusals of one sender. Identity is empty for calls without a valid one.
type Player struct {
	Identity string
	Rows     []Row
	// Blamed counts the refusals that [Verdict.Blames], also those without a row.
	Blamed int64

	credit int64
}

// Summary is all that was added between two drains. Each call is either in a
// player's rows or in Rest.
type Summary struct {
	Players []*Player
	Rest    map[Verdict]int64
	// Dropped counts the refusals that are in Rest because there was no room for their sender.
	Dropped int64
}

// Tally is safe for concurrent use. A nil Tally counts nothing.
type Tally struct {
	totals     totals
	maxPlayers int

	mu         sync.Mutex
	players    []*Player
	byIdentity map[string]*Player
	// extraRows counts rows other than a player's first.
	extraRows int
	// nextVictim goes round the players, as the hand of a clock cache does.
	nextVictim int
	dropped    int64
}

// New returns a Tally with room for that many players, and three times as many rows.
func New(maxPlayers int) *Tally {
	t := &Tally{maxPlayers: maxPlayers, byIdentity: map[string]*Player{}}
	t.totals.current.Store(newTable())
	return t
}

// Count adds calls whose senders do not matter. It takes no lock, and does not allocate.
func (t *Tally) Count(verdict Verdict, calls int64) {
	if t != nil {
		t.totals.add(verdict, calls)
	}
}

// AddRefusals adds refused calls, and reports whether they started a row. Only then does it
// call message, and allocate. It copies the strings that it keeps.
func (t *Tally) AddRefusals(shard, identity string, verdict Verdict, calls int64, message func() string) (startedRow bool) {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	player := t.player(identity)
	if player == nil {
		t.drop(verdict, calls)
		return false
	}
	player.credit += calls
	row := t.row(player, shard, verdict, message)
	if row == nil {
		if verdict.Blames() {
			player.Blamed += calls
		}
		t.drop(verdict, calls)
		return false
	}
	if row.blames {
		player.Blamed += calls
	}
	row.Count += calls
	return row.Count == calls
}

// Drop adds refused calls whose senders the caller had no room to keep. It does not allocate.
func (t *Tally) Drop(verdict Verdict, calls int64) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.drop(verdict, calls)
}

func (t *Tally) drop(verdict Verdict, calls int64) {
	t.dropped += calls
	t.totals.add(verdict, calls)
}

// player finds or adds a player. It returns nil if there is no room.
func (t *Tally) player(identity string) *Player {
	if len(identity) > registry.MaxTextBytes {
		identity = ""
	}
	if known := t.byIdentity[identity]; known != nil {
		return known
	}
	full := len(t.players) == t.maxPlayers
	switch {
	case full && rand.Uint32()%evictEvery != 0: //nolint:gosec // need not be secret
		return nil
	case !utf8.ValidString(identity):
		return t.player("")
	case full && !t.evict():
		return nil
	}
	player := &Player{Identity: strings.Clone(identity)}
	t.byIdentity[player.Identity] = player
	if full {
		t.players[t.nextVictim] = player
	} else {
		t.players = append(t.players, player)
	}
	return player
}

// evict takes a point of credit from the next player, and reports whether that freed its place.
func (t *Tally) evict() bool {
	t.nextVictim = (t.nextVictim + 1) % len(t.players)
	victim := t.players[t.nextVictim]
	victim.credit--
	if victim.credit > 0 {
		return false
	}
	for _, row := range victim.Rows {
		t.drop(row.Verdict, row.Count)
	}
	t.extraRows -= len(victim.Rows) - 1
	delete(t.byIdentity, victim.Identity)
	return true
}

// row finds or adds a row. It returns nil if there is no room.
func (t *Tally) row(player *Player, shard string, verdict Verdict, message func() string) *Row {
	for i := range player.Rows {
		if row := &player.Rows[i]; row.Verdict == verdict && row.Shard == shard {
			return row
		}
	}
	if len(player.Rows) > 0 {
		if len(player.Rows) == rowsPerPlayer || t.extraRows == 2*t.maxPlayers {
			return nil
		}
		t.extraRows++
	}
	kept := Verdict{verdict.RPCID, KeepReason(verdict.Reason), verdict.Shadow}
	player.Rows = append(player.Rows, Row{Verdict: kept, Shard: strings.Clone(shard), Message: truncate(message()), At: time.Now(), blames: verdict.Blames()})
	return &player.Rows[len(player.Rows)-1]
}

func truncate(message string) string {
	return strings.Clone(strings.ToValidUTF8(message[:min(len(message), registry.MaxTextBytes)], ""))
}

func (t *Tally) keepMostRefused(count int) {
	if len(t.players) <= count {
		return
	}
	slices.SortFunc(t.players, func(a, b *Player) int { return cmp.Compare(b.credit, a.credit) })
	for _, player := range t.players[count:] {
		for _, row := range player.Rows {
			t.drop(row.Verdict, row.Count)
		}
	}
	t.players = t.players[:count]
}

// Drain returns what was added since the last time.
func (t *Tally) Drain() Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dropped > floodFactor*int64(t.maxPlayers) {
		t.keepMostRefused(t.maxPlayers / 2)
	}
	summary := Summary{Players: t.players, Rest: t.totals.drain(), Dropped: t.dropped}
	clear(t.byIdentity)
	t.players = nil
	t.extraRows = 0
	t.dropped = 0
	return summary
}

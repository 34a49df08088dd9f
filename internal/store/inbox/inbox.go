// Package inbox stores letters in bounded boxes: one for each shard, and one for
// each player whose letters must wait. It knows nothing of what a letter says, or
// of where a player is.
//
// Each step is atomic for one box, and may be repeated. What spans boxes is made
// safe to repeat by pinning its decision first; see [Store.Pin]. The backend's
// clock decides when a letter expires. A Store is safe for concurrent use.
package inbox

import (
	"cmp"
	"context"
	"time"
)

const (
	// receiptLife is well above the 30 seconds in which callers may repeat a request.
	receiptLife = 45 * time.Second
	// maxPresent bounds the shards that count as present.
	maxPresent = 16384
	// pageBytes ends a page. It may be passed by one entry.
	pageBytes = 1 << 20
)

// HeldBytes bounds a player's box.
const HeldBytes = 4 << 20

// heldRoom is the size of every box but an inbox, and of an inbox's reserve.
var heldRoom = room{letters: 4096, bytes: HeldBytes}

// NoRoom is what [Store.Post] says of a promised parcel that may be tried again.
const NoRoom = -1

// Config tunes a [Store]. A zero field takes its default.
type Config struct {
	// Prefix starts every Redis key. Default "shardwarden".
	Prefix string
	// Timeout bounds each step in Redis. Default one second.
	Timeout time.Duration
	// MaxLetters and MaxBytes bound a shard's inbox. Default 65,536 and 32 MiB.
	MaxLetters, MaxBytes int
	// Presence is how long a shard stays present. Default 90 seconds.
	Presence time.Duration
	// Clock is for tests.
	Clock func() time.Time
}

func (c Config) withDefaults() Config {
	c.Prefix, c.Timeout = cmp.Or(c.Prefix, "shardwarden"), cmp.Or(c.Timeout, time.Second)
	c.MaxLetters, c.MaxBytes = cmp.Or(c.MaxLetters, 65536), cmp.Or(c.MaxBytes, 32<<20)
	c.Presence = cmp.Or(c.Presence, 90*time.Second)
	return c
}

// Box names a box. Its text is part of a Redis key.
type Box string

const shardKind, playerKind, waitingKind = "i:", "h:", "w:"

// OfShard returns a shard's inbox.
func OfShard(shard string) Box { return Box(shardKind + shard) }

// OfPlayer returns the box in which a player's letters are held.
func OfPlayer(identity string) Box { return Box(playerKind + identity) }

// WaitingFor returns the box that names the players whose held letters found no room
// in a shard's inbox.
func WaitingFor(shard string) Box { return Box(waitingKind + shard) }

// Owner returns the shard or the identity.
func (b Box) Owner() string { return string(b[len(shardKind):]) }

// IsInbox is true of what [OfShard] returns.
func (b Box) IsInbox() bool { return b[:len(shardKind)] == shardKind }

// Letter is opaque content with a time to live.
type Letter struct {
	Body []byte
	// Life is what is left of it, in whole milliseconds. A letter that is read with
	// none left has expired.
	Life time.Duration
	// Cursor is set by [Store.Read].
	Cursor Cursor
}

// Parcel is letters for one box, in order.
type Parcel struct {
	Box Box
	// Name makes a repeat harmless: it gets the first answer, unless that was [NoRoom].
	// So a parcel without letters asks about an earlier one, and rules out a later.
	Name    string
	Letters []Letter
	// Promised letters were acknowledged before. They may use the inbox's reserve,
	// and are taken all or not at all.
	Promised bool
}

// Store is all boxes.
type Store struct {
	backend backend
	config  Config
}

type room struct{ letters, bytes int }

// A posting is a parcel as a backend takes it.
type posting struct {
	*Parcel
	entries []entry
	room    room
}

type page struct {
	entries []entry
	// done is the furthest acknowledgement inside an entry, which stays until its end.
	done Cursor
	now  int64
}

type backend interface {
	// post returns how many letters of each posting were taken.
	post(ctx context.Context, postings []posting) ([]int, error)
	// read acknowledges up to done, and returns some entries from the id from on. A
	// position past the box's newest counts as none. The first entry may have been
	// read but for one letter, and counts as that.
	read(ctx context.Context, box Box, done Cursor, from int64, letters int) (page, error)
	occupied(ctx context.Context, boxes []Box) ([]bool, error)
	pin(ctx context.Context, name, value string) (string, error)
	attend(ctx context.Context, shard string) error
	// present returns those of shards that are present, or all if there are none.
	present(ctx context.Context, shards []string) ([]string, error)
}

// Post puts each parcel into its box, as far as there is room, and returns how
// many of its letters went in. No two parcels may be for one box.
func (s *Store) Post(ctx context.Context, parcels ...Parcel) (taken []int, err error) {
	postings := make([]posting, len(parcels))
	for i := range parcels {
		parcel, space := &parcels[i], room{s.config.MaxLetters, s.config.MaxBytes}
		if !parcel.Box.IsInbox() {
			space = heldRoom
		} else if parcel.Promised {
			space = room{space.letters + heldRoom.letters, space.bytes + heldRoom.bytes}
		}
		postings[i] = posting{parcel, pack(parcel.Letters), space}
	}
	return s.backend.post(ctx, postings)
}

// Read drops the letters up to done, and returns up to limit of those after after,
// expired ones included. more is false if they reach the end of the box.
func (s *Store) Read(ctx context.Context, box Box, done, after Cursor, limit int) (letters []Letter, more bool, err error) {
	p, err := s.backend.read(ctx, box, done, after.lastWhole()+1, limit)
	bytes := 0
	for _, entry := range p.entries {
		if entry.id == p.done.entry && (entry.id != after.entry || p.done.left < after.left) {
			letters = entry.unpack(letters, p.done, p.now)
		} else {
			letters = entry.unpack(letters, after, p.now)
		}
		bytes += len(entry.body)
	}
	return letters[:min(len(letters), limit)], len(letters) >= limit || bytes >= pageBytes, err
}

// MaxBytes returns the bound of an inbox.
func (s *Store) MaxBytes() int { return s.config.MaxBytes }

// Occupied reports for each box whether it may hold letters.
func (s *Store) Occupied(ctx context.Context, boxes []Box) ([]bool, error) {
	return s.backend.occupied(ctx, boxes)
}

// Pin keeps value under name for as long as a request may be repeated, unless
// there is one already, and returns the one that stands. An empty value only asks.
func (s *Store) Pin(ctx context.Context, name, value string) (string, error) {
	return s.backend.pin(ctx, name, value)
}

// Attend notes that a shard is present.
func (s *Store) Attend(ctx context.Context, shard string) error { return s.backend.attend(ctx, shard) }

// Presence returns how long [Store.Attend] lasts.
func (s *Store) Presence() time.Duration { return s.config.Presence }

// Present returns those of shards that are present, or all such if none is named.
func (s *Store) Present(ctx context.Context, shards ...string) ([]string, error) {
	return s.backend.present(ctx, shards)
}

// Package inbox stores messages in bounded boxes: an inbox for each shard, and a box for
// each player whose messages must wait. It does not look into messages, and does not know
// where a player is: package relay does the routing.
//
// A [Store] is backed by Redis or by memory, and is safe for concurrent use. Each step is
// atomic for one box, and safe to repeat. Work that spans boxes is made safe to repeat by
// storing its decision first: see [Store.Pin]. The backend's clock decides when a message
// expires, and [Store.Tend] frees it.
package inbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
)

const (
	// receiptTTL is well above the 30 seconds in which callers may repeat a request.
	receiptTTL = 45 * time.Second
	// maxPresent bounds the shards that count as present.
	maxPresent = 16384
	// pageBytes ends a page. One entry may exceed it.
	pageBytes = 1 << 20
	// These bound the arguments of one script.
	shardsPerMark, changesPerStep = 1024, 1024
)

// lua/box.lua has the same values.
const (
	// grace is how long [Store.Tend] leaves an expired message. A shard may have handled it,
	// and its acknowledgement be on the way.
	grace = 2 * time.Second
	// stalledAfter is the age of its oldest message at which an inbox counts as stalled.
	stalledAfter = 2 * time.Second
	// boxCost and messageCost are about the bytes that Redis needs beside the bodies. They count
	// towards [Config.MaxHeld], so that it also bounds many small boxes.
	boxCost, messageCost = 4096, 160
)

// MaxHeldBytes bounds a player's box.
const MaxHeldBytes = 4 << 20

// heldLimit bounds every box that is not an inbox. It is also the size of an inbox's reserve.
var heldLimit = usage{messages: 4096, bytes: MaxHeldBytes}

// NoRoom is the result of [Store.Post] for a batch with UseReserve that did not fit. That
// batch may be posted again.
const NoRoom = -1

// Config tunes a [Store]. A zero field takes its default.
type Config struct {
	// Prefix starts every Redis key. Default "shardwarden".
	Prefix string
	// Timeout bounds each step in Redis. Default one second.
	Timeout time.Duration
	// MaxMessages and MaxBytes bound a shard's inbox. Default 65,536 and 32 MiB.
	MaxMessages, MaxBytes int
	// MaxHeld bounds the bytes of all players' boxes together. Each bucket has an equal share,
	// of which a quarter is kept for [Moved] messages. Default 512 MiB.
	MaxHeld int
	// Presence is how long a shard stays present. Default 90 seconds.
	Presence time.Duration
	// Clock is for tests.
	Clock func() time.Time
}

func (c Config) withDefaults() Config {
	c.Timeout = cmp.Or(c.Timeout, time.Second)
	c.MaxMessages = cmp.Or(c.MaxMessages, 65536)
	c.MaxBytes = cmp.Or(c.MaxBytes, 32<<20)
	c.MaxHeld = cmp.Or(c.MaxHeld, 512<<20)
	c.Presence = cmp.Or(c.Presence, 90*time.Second)
	return c
}

// Box names a box. Its text is part of a Redis key.
type Box string

const shardKind, playerKind, waitingKind = "i:", "h:", "w:"

// OfShard returns a shard's inbox.
func OfShard(shard string) Box { return Box(shardKind + shard) }

// OfPlayer returns the box in which a player's messages are held.
func OfPlayer(identity string) Box { return Box(playerKind + identity) }

// WaitingFor returns the box that names the players whose held messages found no room
// in a shard's inbox.
func WaitingFor(shard string) Box { return Box(waitingKind + shard) }

// Owner returns the shard or the identity.
func (b Box) Owner() string { return string(b[len(shardKind):]) }

// IsInbox reports whether the box is a shard's inbox.
func (b Box) IsInbox() bool { return b[:len(shardKind)] == shardKind }

func (b Box) isHeld() bool { return b[:len(playerKind)] == playerKind }

func (b Box) bucket() int { return keyspace.Bucket(b.Owner()) }

// Message is opaque content with a time to live.
type Message struct {
	Body []byte
	// TTL is the time that is left, in whole milliseconds. A message that is read with a
	// TTL of 0 has expired.
	TTL time.Duration
	// Cursor is set by [Store.Read].
	Cursor Cursor
	// Removed is set for a message that [Store.Revise] has removed. It has only a cursor.
	Removed bool
}

// Kind says what the messages of a batch are.
type Kind int

const (
	// New messages are refused by a full store.
	New Kind = iota
	// Moved messages are about to leave another box. So even a full store takes them.
	Moved
	// Notices are like New messages, but do not count as lost when they expire.
	Notices
)

// Batch holds messages for one box, in order.
type Batch struct {
	Box  Box
	Kind Kind
	// Name makes a repeat harmless: it gets the first answer, unless that was [NoRoom]. So
	// an empty batch returns the answer to an earlier one, or else blocks any later one.
	Name     string
	Messages []Message
	// UseReserve is for messages whose sender was already told that they are accepted. They
	// may use the inbox's reserve, and are stored all or not at all.
	UseReserve bool
}

// Store holds all boxes.
type Store struct {
	backend backend
	config  Config
}

type usage struct{ messages, bytes int }

func (u usage) plus(more usage) usage { return usage{u.messages + more.messages, u.bytes + more.bytes} }

// heldCost is what a player's box counts towards [Config.MaxHeld].
func (u usage) heldCost() int {
	if u.messages == 0 {
		return 0
	}
	return boxCost + u.messages*messageCost + u.bytes
}

// A posting is a batch as a backend takes it.
type posting struct {
	*Batch
	entries []entry
	limit   usage
	// maxHeld bounds the cost of all players' boxes in the bucket.
	maxHeld int
}

// Page is a part of a box.
type Page struct {
	// Messages includes those that have expired or were removed.
	Messages []Message
	// More is false if they reach the end of the box.
	More bool
	// Awaited says of an inbox that the box [WaitingFor] its shard is occupied.
	Awaited bool
}

// Tended is what [Store.Tend] found.
type Tended struct {
	// Expired counts the messages that were freed without an acknowledgement.
	Expired int
	// Stalled lists the shards whose oldest message has waited for two seconds. Each is listed
	// once in that time, to one of the nodes.
	Stalled []string
}

type page struct {
	entries []entry
	// done is the furthest acknowledgement inside an entry, which stays until its end.
	done    Cursor
	now     int64
	awaited bool
}

type backend interface {
	// post returns how many messages of each posting were taken.
	post(ctx context.Context, postings []posting) ([]int, error)
	// read acknowledges up to done, and returns entries starting at firstID. A position past
	// the box's newest entry is ignored. The first entry counts as one message towards the
	// limit, since all its others may have been read.
	read(ctx context.Context, box Box, done Cursor, firstID int64, messages int) (page, error)
	occupied(ctx context.Context, boxes []Box) ([]bool, error)
	revise(ctx context.Context, box Box, changes []Message) error
	tend(ctx context.Context) (Tended, error)
	pin(ctx context.Context, kind Kind, name, value string) (string, error)
	markPresent(ctx context.Context, shards []string) error
	// present returns those of shards that are present, or all if there are none.
	present(ctx context.Context, shards []string) ([]string, error)
}

// Post puts each batch into its box, as far as there is room, and returns how
// many of its messages went in. No two batches may be for one box.
func (s *Store) Post(ctx context.Context, batches ...Batch) (taken []int, err error) {
	postings := make([]posting, len(batches))
	for i := range batches {
		batch := &batches[i]
		space := usage{s.config.MaxMessages, s.config.MaxBytes}
		if !batch.Box.IsInbox() {
			space = heldLimit
		} else if batch.UseReserve {
			space = usage{space.messages + heldLimit.messages, space.bytes + heldLimit.bytes}
		}
		maxHeld := s.config.MaxHeld / keyspace.Buckets
		if batch.Kind != Moved {
			maxHeld -= maxHeld / 4
		}
		postings[i] = posting{batch, pack(batch.Messages), space, maxHeld}
	}
	return s.backend.post(ctx, postings)
}

// Read deletes the messages up to done, and returns up to limit of those past the cursor
// after. It works in a full store.
func (s *Store) Read(ctx context.Context, box Box, done, after Cursor, limit int) (Page, error) {
	p, err := s.backend.read(ctx, box, done, after.lastWhole()+1, limit)
	var messages []Message
	bytes := 0
	for _, entry := range p.entries {
		if entry.id == p.done.entry && (entry.id != after.entry || p.done.left < after.left) {
			messages = entry.unpack(messages, p.done, p.now)
		} else {
			messages = entry.unpack(messages, after, p.now)
		}
		bytes += len(entry.body)
	}
	more := len(messages) >= limit || bytes >= pageBytes
	return Page{Messages: messages[:min(len(messages), limit)], More: more, Awaited: p.awaited}, err
}

// Revise gives messages that were read a new body, or removes those whose body is empty. They
// keep their cursors and their expiry. It ignores those that have left the box. Room is freed
// once all that were posted together are gone.
func (s *Store) Revise(ctx context.Context, box Box, changes []Message) error {
	for chunk := range slices.Chunk(changes, changesPerStep) {
		if err := s.backend.revise(ctx, box, chunk); err != nil {
			return err
		}
	}
	return nil
}

// Tend frees the messages that have expired. Every node calls it about once a second. It
// returns what it found, even with an error.
func (s *Store) Tend(ctx context.Context) (Tended, error) { return s.backend.tend(ctx) }

// MaxBytes returns the bound of an inbox.
func (s *Store) MaxBytes() int { return s.config.MaxBytes }

// Occupied reports for each box whether it may hold messages.
func (s *Store) Occupied(ctx context.Context, boxes []Box) ([]bool, error) {
	return s.backend.occupied(ctx, boxes)
}

// Pin stores value under name for as long as a request may be repeated, unless a value is
// there already. It returns the stored one. An empty value stores nothing. kind is that of the
// messages which the value is about.
func (s *Store) Pin(ctx context.Context, kind Kind, name, value string) (string, error) {
	return s.backend.pin(ctx, kind, name, value)
}

// MarkPresent records that shards can receive messages. Presence needs no heartbeat.
// Unlike liveness in package connstate, it also expires while the cluster is down.
func (s *Store) MarkPresent(ctx context.Context, shards ...string) error {
	for chunk := range slices.Chunk(shards, shardsPerMark) {
		if err := s.backend.markPresent(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}

// Presence returns how long [Store.MarkPresent] lasts.
func (s *Store) Presence() time.Duration { return s.config.Presence }

// Present returns those of shards that are present, or all such if none is named.
func (s *Store) Present(ctx context.Context, shards ...string) ([]string, error) {
	return s.backend.present(ctx, shards)
}

package inbox

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/expiring"
	"github.com/shardwarden/shardwarden/internal/store/keyspace"
)

const (
	// maxMemory bounds all boxes together. Receipts may take a little more, so that a
	// full store can still say so.
	maxMemory, receiptsMemory = 512 << 20, 64 << 20
	// movedMemory is the part of that which moved messages may use.
	movedMemory = receiptsMemory / 2
	// overhead estimates the bytes that Go needs for each stored item.
	overhead   = 128
	purgeEvery = 5 * time.Second
)

var errMemoryFull = errors.New("the in-memory inboxes are full; use Redis")

// memory is the backend of a lone node. It follows the Lua scripts, and one suite
// of tests holds both to the same answers.
type memory struct {
	config Config
	clock  func() time.Duration

	mu            sync.Mutex
	now, purgedAt time.Duration
	newest        int64 // the last id among all boxes, so that an empty box can be deleted
	size, expired int
	held          [keyspace.Buckets]int // what the players' boxes cost
	boxes         map[Box]*memoryBox
	pins          expiring.Map[string, string]
	receipts      expiring.Map[string, int]
	presence      expiring.Map[string, struct{}]
}

// NewMemory returns a Store that lives in this process.
func NewMemory(config Config) *Store {
	config = config.withDefaults()
	m := &memory{config: config, clock: expiring.NewClock(), boxes: map[Box]*memoryBox{}}
	if config.Clock != nil {
		m.clock = func() time.Duration { return time.Duration(config.Clock().UnixNano()) }
	}
	m.pins.OnRemove = func(name, value string) { m.size -= len(name) + len(value) + overhead }
	m.receipts.OnRemove = func(name string, _ int) { m.size -= len(name) + overhead }
	return &Store{config: config, backend: m}
}

// lock also reads the clock, and frees expired pins and receipts now and then.
func (m *memory) lock() {
	m.mu.Lock()
	m.now = m.clock().Truncate(time.Microsecond)
	if m.now-m.purgedAt < purgeEvery {
		return
	}
	m.purgedAt = m.now
	m.pins.Purge(m.now)
	m.receipts.Purge(m.now)
	m.presence.Purge(m.now)
}

// change applies a change to a box, and keeps the totals right. An empty box is deleted.
func (m *memory) change(name Box, change func(*memoryBox)) {
	box := m.boxes[name]
	if box == nil {
		box = &memoryBox{soonest: never}
		m.boxes[name] = box
	}
	size, cost := box.size(), box.used.heldCost()
	change(box)
	m.size += box.size() - size
	if name.isHeld() {
		m.held[name.bucket()] += box.used.heldCost() - cost
	}
	if len(box.entries) == 0 {
		delete(m.boxes, name)
	}
}

func (m *memory) post(_ context.Context, postings []posting) ([]int, error) {
	m.lock()
	defer m.mu.Unlock()
	taken := make([]int, len(postings))
	for i, p := range postings {
		receipt := p.Name + ":" + string(p.Box)
		if earlier, ok := m.receipts.Get(m.now, receipt); ok {
			taken[i] = earlier
			continue
		}
		if m.size > maxMemory+receiptsMemory {
			return nil, errMemoryFull
		}
		if m.size > maxMemory+movedMemory || (m.size > maxMemory && p.Kind != Moved) {
			p.limit = usage{}
		}
		m.change(p.Box, func(box *memoryBox) { taken[i] = m.fill(box, p) })
		if taken[i] != NoRoom {
			m.receipts.Put(receipt, taken[i], m.now+receiptTTL)
			m.size += len(receipt) + overhead
		}
	}
	return taken, nil
}

func (m *memory) fill(box *memoryBox, p posting) (taken int) {
	heldForOthers := m.held[p.Box.bucket()] - box.used.heldCost()
	fits := func(more usage) bool {
		after := box.used.plus(more)
		if p.Box.isHeld() && heldForOthers+after.heldCost() > p.maxHeld {
			return false
		}
		return after.messages <= p.limit.messages && after.bytes <= p.limit.bytes
	}
	var all usage
	for _, e := range p.entries {
		all = all.plus(usage{e.messages, len(e.body)})
	}
	if !fits(all) {
		m.expired += box.dropExpired(m.now)
	}
	if p.UseReserve && !fits(all) {
		return NoRoom
	}
	for _, whole := range p.entries {
		part := whole.cut(fits)
		if part.messages > 0 {
			m.newest = max(m.now.Microseconds(), m.newest+1)
			part.id = m.newest
			box.add(part, p.Kind != Notices && (p.Box.IsInbox() || p.Box.isHeld()))
			taken += part.messages
		}
		if part.messages < whole.messages {
			break
		}
	}
	return taken
}

func (m *memory) read(_ context.Context, name Box, done Cursor, from int64, messages int) (page, error) {
	m.lock()
	defer m.mu.Unlock()
	p := page{now: m.now.Microseconds(), awaited: name.IsInbox() && m.boxes[WaitingFor(name.Owner())] != nil}
	if m.boxes[name] != nil {
		m.change(name, func(box *memoryBox) {
			box.acknowledge(done)
			p.done = box.done
			p.entries = box.read(from, messages)
		})
	}
	return p, nil
}

func (m *memory) revise(_ context.Context, name Box, changes []Message) error {
	bodies := map[int64]map[int][]byte{}
	for _, change := range changes {
		at := change.Cursor
		if bodies[at.entry] == nil {
			bodies[at.entry] = map[int][]byte{}
		}
		bodies[at.entry][at.left] = change.Body
	}
	m.lock()
	defer m.mu.Unlock()
	m.change(name, func(box *memoryBox) { box.revise(bodies) })
	return nil
}

func (m *memory) tend(context.Context) (found Tended, _ error) {
	m.lock()
	defer m.mu.Unlock()
	for name, box := range m.boxes {
		if box.soonest <= m.now-grace {
			m.change(name, func(box *memoryBox) { m.expired += box.dropExpired(m.now - grace) })
		}
		if name.IsInbox() && len(box.entries) > 0 && max(box.entries[0].posted(), box.listedAt) <= m.now-stalledAfter {
			box.listedAt = m.now
			found.Stalled = append(found.Stalled, name.Owner())
		}
	}
	found.Expired = m.expired
	m.expired = 0
	return found, nil
}

func (m *memory) occupied(_ context.Context, boxes []Box) ([]bool, error) {
	m.lock()
	defer m.mu.Unlock()
	occupied := make([]bool, len(boxes))
	for i, name := range boxes {
		occupied[i] = m.boxes[name] != nil
	}
	return occupied, nil
}

func (m *memory) pin(_ context.Context, _ Kind, name, value string) (string, error) {
	m.lock()
	defer m.mu.Unlock()
	if earlier, ok := m.pins.Get(m.now, name); ok {
		return earlier, nil
	}
	if m.size > maxMemory+receiptsMemory {
		return "", errMemoryFull
	}
	if value != "" {
		m.pins.Put(name, value, m.now+receiptTTL)
		m.size += len(name) + len(value) + overhead
	}
	return value, nil
}

func (m *memory) markPresent(_ context.Context, shards []string) error {
	m.lock()
	defer m.mu.Unlock()
	for _, shard := range shards {
		if _, known := m.presence.Get(m.now, shard); known || m.presence.Len() < maxPresent {
			m.presence.Put(shard, struct{}{}, m.now+m.config.Presence)
		}
	}
	return nil
}

func (m *memory) present(_ context.Context, shards []string) ([]string, error) {
	m.lock()
	defer m.mu.Unlock()
	var present []string
	if len(shards) == 0 {
		for shard := range m.presence.All(m.now) {
			present = append(present, shard)
		}
	}
	for _, shard := range shards {
		if _, ok := m.presence.Get(m.now, shard); ok {
			present = append(present, shard)
		}
	}
	return present, nil
}

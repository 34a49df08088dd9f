package inbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/expiring"
)

const (
	// maxMemory bounds all boxes together. Receipts may take a little more, so that a
	// full store can still say so.
	maxMemory, receiptsMemory = 512 << 20, 64 << 20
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
	size          int
	boxes         map[Box]*memoryBox
	pins          expiring.Map[string, string]
	receipts      expiring.Map[string, int]
	presence      expiring.Map[string, struct{}]
}

type memoryBox struct {
	entries []entry
	used    usage
	done    Cursor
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

// lock also reads the clock, and frees what has expired now and then.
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
	for name := range m.boxes {
		m.drop(name, m.expired)
	}
}

func (m *memory) expired(e entry) bool { return m.now >= time.Duration(e.id)*time.Microsecond+e.ttl }

// drop removes entries from the start of a box while remove is true of them.
func (m *memory) drop(name Box, remove func(entry) bool) {
	box := m.boxes[name]
	for box != nil && remove(box.entries[0]) {
		oldest := box.entries[0]
		box.used.messages -= oldest.messages
		box.used.bytes -= len(oldest.body)
		m.size -= len(oldest.body) + overhead
		box.entries[0] = entry{} // for the garbage collector
		box.entries = box.entries[1:]
		if len(box.entries) == 0 {
			delete(m.boxes, name)
			return
		}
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
		if m.size > maxMemory {
			p.limit = usage{}
		}
		taken[i] = m.fill(p)
		if taken[i] != NoRoom {
			m.receipts.Put(receipt, taken[i], m.now+receiptTTL)
			m.size += len(receipt) + overhead
		}
	}
	return taken, nil
}

func (m *memory) fill(p posting) (taken int) {
	m.drop(p.Box, m.expired)
	box := cmp.Or(m.boxes[p.Box], &memoryBox{})
	after := box.used
	for _, e := range p.entries {
		after = usage{after.messages + e.messages, after.bytes + len(e.body)}
	}
	if p.UseReserve && (after.messages > p.limit.messages || after.bytes > p.limit.bytes) {
		return NoRoom
	}
	for _, whole := range p.entries {
		part := whole.cut(usage{p.limit.messages - box.used.messages, p.limit.bytes - box.used.bytes})
		if part.messages > 0 {
			m.newest = max(m.now.Microseconds(), m.newest+1)
			part.id = m.newest
			box.entries = append(box.entries, part)
			box.used.messages += part.messages
			box.used.bytes += len(part.body)
			m.boxes[p.Box] = box
			m.size += len(part.body) + overhead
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
	box := m.boxes[name]
	if box == nil {
		return page{now: m.now.Microseconds()}, nil
	}
	newest := box.entries[len(box.entries)-1].id
	if from > newest+1 {
		from = 0
	}
	if done.entry <= newest && done.Compare(box.done) > 0 {
		box.done = done
	}
	m.drop(name, func(e entry) bool { return e.id <= box.done.lastWhole() })
	p := page{done: box.done, now: m.now.Microseconds()}
	first, _ := slices.BinarySearchFunc(box.entries, from, func(e entry, id int64) int { return cmp.Compare(e.id, id) })
	bytes := pageBytes
	for i, e := range box.entries[first:] {
		if messages <= 0 || bytes <= 0 {
			break
		}
		p.entries = append(p.entries, e)
		bytes -= len(e.body)
		if i == 0 {
			messages-- // all its others may have been read
		} else {
			messages -= e.messages
		}
	}
	return p, nil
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

func (m *memory) pin(_ context.Context, name, value string) (string, error) {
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

func (m *memory) markPresent(_ context.Context, shard string) error {
	m.lock()
	defer m.mu.Unlock()
	if _, known := m.presence.Get(m.now, shard); known || m.presence.Len() < maxPresent {
		m.presence.Put(shard, struct{}{}, m.now+m.config.Presence)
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

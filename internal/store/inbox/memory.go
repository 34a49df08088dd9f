package inbox

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// maxMemory bounds all boxes together. Receipts may take a little more, so that a
	// full store can still say so.
	maxMemory, receiptsMemory = 512 << 20, 64 << 20
	// overhead stands for what Go needs to keep one more thing.
	overhead  = 128
	tidyEvery = 5 * time.Second
)

var errMemoryFull = errors.New("the in-memory inboxes are full; use Redis")

// memory is the backend of a lone node. It follows the Lua scripts, and one suite
// of tests holds both to the same answers.
type memory struct {
	config Config

	mu           sync.Mutex
	now, tidied  int64 // microseconds
	newest       int64 // among all boxes, so that an empty one can be forgotten
	size         int
	boxes        map[Box]*memoryBox
	pins         map[string]kept[string]
	receipts     map[string]kept[int]
	presentUntil map[string]int64
}

type memoryBox struct {
	entries []entry
	used    room
	done    Cursor
}

type kept[V any] struct {
	value V
	until int64
	size  int
}

// NewMemory returns a Store that lives in this process.
func NewMemory(config Config) *Store {
	if config = config.withDefaults(); config.Clock == nil {
		// The wall clock lets ids grow across a restart; its jumps must not count.
		started := time.Now()
		config.Clock = func() time.Time { return started.Round(0).Add(time.Since(started)) }
	}
	return &Store{config: config, backend: &memory{
		config: config, boxes: map[Box]*memoryBox{},
		pins: map[string]kept[string]{}, receipts: map[string]kept[int]{}, presentUntil: map[string]int64{},
	}}
}

func (m *memory) lock() {
	m.mu.Lock()
	if m.now = m.config.Clock().UnixMicro(); m.now-m.tidied < tidyEvery.Microseconds() {
		return
	}
	m.tidied = m.now
	forget(m, m.pins)
	forget(m, m.receipts)
	maps.DeleteFunc(m.presentUntil, func(_ string, until int64) bool { return m.now >= until })
	for name := range m.boxes {
		m.drop(name, m.expired)
	}
}

func forget[V any](m *memory, table map[string]kept[V]) {
	for name, one := range table {
		if m.now >= one.until {
			m.size -= one.size
			delete(table, name)
		}
	}
}

func keep[V any](m *memory, table map[string]kept[V], name string, value V, size int) {
	size += len(name) + overhead
	m.size += size - table[name].size
	table[name] = kept[V]{value, m.now + receiptLife.Microseconds(), size}
}

func (m *memory) expired(e entry) bool { return m.now >= e.id+e.life.Microseconds() }

// drop removes entries from the start of a box while they are spent.
func (m *memory) drop(name Box, spent func(entry) bool) {
	box := m.boxes[name]
	for box != nil && spent(box.entries[0]) {
		oldest := box.entries[0]
		box.used, m.size = room{box.used.letters - oldest.letters, box.used.bytes - len(oldest.body)}, m.size-len(oldest.body)-overhead
		if box.entries[0], box.entries = (entry{}), box.entries[1:]; len(box.entries) == 0 {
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
		if earlier := m.receipts[receipt]; m.now < earlier.until {
			taken[i] = earlier.value
			continue
		}
		if m.size > maxMemory+receiptsMemory {
			return nil, errMemoryFull
		}
		if m.size > maxMemory {
			p.room = room{}
		}
		if taken[i] = m.fill(p); taken[i] != NoRoom {
			keep(m, m.receipts, receipt, taken[i], 0)
		}
	}
	return taken, nil
}

func (m *memory) fill(p posting) (taken int) {
	m.drop(p.Box, m.expired)
	box := cmp.Or(m.boxes[p.Box], &memoryBox{})
	after := box.used
	for _, e := range p.entries {
		after = room{after.letters + e.letters, after.bytes + len(e.body)}
	}
	if p.Promised && (after.letters > p.room.letters || after.bytes > p.room.bytes) {
		return NoRoom
	}
	for _, whole := range p.entries {
		part := whole.cut(room{p.room.letters - box.used.letters, p.room.bytes - box.used.bytes})
		if part.letters > 0 {
			m.newest = max(m.now, m.newest+1)
			part.id = m.newest
			box.entries, box.used = append(box.entries, part), room{box.used.letters + part.letters, box.used.bytes + len(part.body)}
			m.boxes[p.Box], m.size, taken = box, m.size+len(part.body)+overhead, taken+part.letters
		}
		if part.letters < whole.letters {
			break
		}
	}
	return taken
}

func (m *memory) read(_ context.Context, name Box, done Cursor, from int64, letters int) (page, error) {
	m.lock()
	defer m.mu.Unlock()
	box := m.boxes[name]
	if box == nil {
		return page{now: m.now}, nil
	}
	newest := box.entries[len(box.entries)-1].id
	if from > newest+1 {
		from = 0
	}
	if done.entry <= newest && done.Compare(box.done) > 0 {
		box.done = done
	}
	m.drop(name, func(e entry) bool { return e.id <= box.done.lastWhole() })
	p := page{done: box.done, now: m.now}
	first, _ := slices.BinarySearchFunc(box.entries, from, func(e entry, id int64) int { return cmp.Compare(e.id, id) })
	for bytes, rest := pageBytes, box.entries[first:]; len(rest) > 0 && letters > 0 && bytes > 0; rest = rest[1:] {
		if letters, bytes = letters-1, bytes-len(rest[0].body); len(p.entries) > 0 {
			letters -= rest[0].letters - 1
		}
		p.entries = append(p.entries, rest[0])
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
	switch earlier := m.pins[name]; {
	case m.now < earlier.until:
		return earlier.value, nil
	case m.size > maxMemory+receiptsMemory:
		return "", errMemoryFull
	case value != "":
		keep(m, m.pins, name, value, len(value))
	}
	return value, nil
}

func (m *memory) attend(_ context.Context, shard string) error {
	m.lock()
	defer m.mu.Unlock()
	if _, known := m.presentUntil[shard]; known || len(m.presentUntil) < maxPresent {
		m.presentUntil[shard] = m.now + m.config.Presence.Microseconds()
	}
	return nil
}

func (m *memory) present(_ context.Context, shards []string) ([]string, error) {
	m.lock()
	defer m.mu.Unlock()
	if len(shards) == 0 {
		shards = slices.Collect(maps.Keys(m.presentUntil))
	}
	return slices.DeleteFunc(slices.Clone(shards), func(shard string) bool { return m.now >= m.presentUntil[shard] }), nil
}

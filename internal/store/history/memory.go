package history

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const maxReceipts = 1 << 18

// memory is the backend of a lone node. It follows the Lua scripts, and one
// conformance suite holds both to the same answers.
type memory struct {
	config Config
	clock  func() time.Duration

	mu       sync.Mutex
	shelves  map[shelfKey]*recent[*table]
	receipts recent[string]
	periods  map[period]*periodCounts
	feed     []page
}

// A shelf holds the tables of one kind in one bucket.
type shelfKey struct {
	kind   kind
	bucket int
}

type periodCounts struct {
	fields  map[string]int64
	leaders [buckets]map[string]int64
}

// NewMemory returns a Store that lives in this process.
func NewMemory(config Config) *Store {
	config = config.withDefaults()
	started := time.Now()
	return &Store{config: config, backend: &memory{
		config: config, shelves: map[shelfKey]*recent[*table]{}, periods: map[period]*periodCounts{},
		clock: func() time.Duration {
			return (time.Duration(started.UnixNano()) + time.Since(started)).Truncate(time.Microsecond)
		},
	}}
}

func (m *memory) shelf(key tableKey) *recent[*table] {
	at := shelfKey{key.kind, bucketOf(key.name)}
	if m.shelves[at] == nil {
		m.shelves[at] = &recent[*table]{}
	}
	return m.shelves[at]
}

func (m *memory) period(step, now time.Duration) *periodCounts {
	at := period{step, now.Truncate(step)}
	if m.periods[at] == nil {
		m.periods[at] = &periodCounts{fields: map[string]int64{}}
	}
	return m.periods[at]
}

// write needs no receipt, since no reply is lost within a process.
func (m *memory) write(_ context.Context, batch *batch) (offences []offence, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.clock()
	for bucket, updates := range batch.updates {
		for _, u := range updates {
			t, known := m.shelf(u.tableKey).get(u.name, now)
			if !known {
				t = &table{}
			}
			t.apply(u, now, m.config.Retention)
			m.shelf(u.tableKey).put(u.name, t, now+max(m.config.Retention, abuseQuiet), u.kind.maxTables(m.config.MaxPlayers))
			if u.blamed == 0 {
				continue
			}
			if minute, raise := t.meter.add(u.blamed, now, m.config.AbuseLimit); raise {
				offences = append(offences, offence{u.name, minute})
			}
			for i, step := range rankedSteps {
				if m.config.Retention > 0 {
					m.period(step, now).rank(bucket, u.name, t.meter.ranked[i])
				}
			}
		}
	}
	for _, field := range slices.Sorted(maps.Keys(batch.counts)) {
		for _, step := range steps {
			m.period(step, now).add(field, batch.counts[field])
		}
	}
	for _, entries := range batch.pages {
		number := now.Microseconds()
		if len(m.feed) > 0 {
			number = m.feed[len(m.feed)-1].number
		}
		m.feed = append(m.feed, page{number + 1, now, entries})
	}
	m.feed = slices.Delete(m.feed, 0, max(len(m.feed)-maxPages, 0))
	return offences, nil
}

func (p *periodCounts) add(field string, count int64) {
	if len(p.fields) >= maxFields && p.fields[field] == 0 {
		field = "0" + field[strings.IndexByte(field, ' '):]
	}
	p.fields[field] += count
}

func (p *periodCounts) rank(bucket int, identity string, count int64) {
	if p.leaders[bucket] == nil {
		p.leaders[bucket] = map[string]int64{}
	}
	leaders := p.leaders[bucket]
	if leaders[identity] = count; len(leaders) <= leadersPerBucket {
		return
	}
	for other, refused := range leaders {
		if refused < count {
			identity, count = other, refused
		}
	}
	delete(leaders, identity)
}

func (m *memory) claim(_ context.Context, name, owner string) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if first, taken := m.receipts.get(name, m.clock()); taken {
		return first == owner, nil
	}
	m.receipts.put(name, owner, m.clock()+receiptLife, maxReceipts)
	return true, nil
}

func (m *memory) maintain() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now, retention := m.clock(), m.config.Retention
	m.receipts.purge(now)
	for _, shelf := range m.shelves {
		shelf.purge(now)
	}
	maps.DeleteFunc(m.periods, func(p period, _ *periodCounts) bool {
		return now >= p.start+min(retention, maxPeriods*p.step)+p.step
	})
	m.feed = slices.DeleteFunc(m.feed, func(p page) bool { return p.at <= now-retention })
}

package connstate

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

// maxEntries bounds each table of the memory backend.
const maxEntries = 1 << 20

var errMemoryFull = errors.New("the in-memory store is full; use Redis")

// memory is the backend of a lone node. Its files follow the Lua scripts step
// for step, and one conformance suite holds both to the same answers.
type memory struct {
	config Config
	clock  func() time.Duration

	mu  sync.Mutex
	now time.Duration // set by lock

	identities map[string]*identity // by subject
	rosters    map[string]map[string]*identity
	ended      expiring[Stay, struct{}]
	receipts   expiring[string, any]
	notes      expiring[string, string]

	shards            expiring[string, storedShard]
	visitedAt, uptime time.Duration
}

type phase uint8

const (
	vacant phase = iota // has at most intervals that survived
	held                // has never been connected
	connected
	inTransit
)

type identity struct {
	subject                     string
	phase                       phase
	deadline, since             time.Duration
	holder, connection, mission string
	marks                       map[string]string // claim ids by module
	intervals                   ratestore.Intervals
}

// NewMemory returns a Store that lives in this process.
func NewMemory(config Config) *Store {
	config = config.withDefaults()
	started := time.Now()
	return &Store{config: config, backend: &memory{
		config:     config,
		clock:      func() time.Duration { return time.Since(started) + 1 },
		identities: map[string]*identity{},
		rosters:    map[string]map[string]*identity{},
		ended:      expiring[Stay, struct{}]{},
		receipts:   expiring[string, any]{},
		notes:      expiring[string, string]{},
		shards:     expiring[string, storedShard]{},
	}}
}

func (m *memory) lock() {
	m.mu.Lock()
	m.now = max(m.now, m.clock())
}

// load returns a vacant identity if there is none; save stores it.
func (m *memory) load(subject string) (*identity, error) {
	p := m.identities[subject]
	switch {
	case p == nil && len(m.identities) >= maxEntries:
		return nil, errMemoryFull
	case p == nil:
		return &identity{subject: subject}, nil
	}
	m.settle(p)
	return p, nil
}

// settle clears an identity whose deadline has passed.
func (m *memory) settle(p *identity) {
	if m.now >= p.deadline {
		m.clear(p)
	}
}

func (m *memory) clear(p *identity) {
	m.leaveRoster(p)
	p.intervals.Clear(m.now)
	*p = identity{subject: p.subject, intervals: p.intervals, deadline: p.intervals.Latest()}
	if m.now >= p.deadline {
		delete(m.identities, p.subject)
	}
}

func (m *memory) leaveRoster(p *identity) {
	delete(m.rosters[p.holder], p.subject)
	if len(m.rosters[p.holder]) == 0 {
		delete(m.rosters, p.holder)
	}
}

func (m *memory) handTo(p *identity, shard string, phase phase) {
	m.leaveRoster(p)
	p.holder, p.phase, p.since, p.deadline = shard, phase, m.now, 0
}

// changedBy applies the rule that, until it connects, an identity is held by
// the shard that last changed it.
func (m *memory) changedBy(p *identity, shard string) {
	if p.phase <= held && p.holder != shard {
		m.handTo(p, shard, held)
	}
}

// save counts as a touch.
func (m *memory) save(p *identity) {
	m.identities[p.subject] = p
	needed := max(m.now+forgetAfter, p.intervals.Latest())
	if p.phase == inTransit || p.deadline >= needed {
		return
	}
	p.deadline = needed + touchSlack
	if m.rosters[p.holder] == nil {
		m.rosters[p.holder] = map[string]*identity{}
	}
	m.rosters[p.holder][p.subject] = p
}

func (m *memory) Open(_ context.Context, attempts []ratestore.Attempt, results []ratestore.Result) {
	m.lock()
	defer m.mu.Unlock()
	for i := range attempts {
		attempt := &attempts[i]
		p, err := m.load(ratestore.Subject(attempt.Shard, attempt.Identity))
		if err != nil {
			results[i] = ratestore.Result{Err: err}
			continue
		}
		var opened bool
		if results[i], opened = p.intervals.Try(m.now, attempt); opened {
			m.changedBy(p, attempt.Shard)
			m.save(p)
		}
	}
}

func (*memory) Lane(*ratestore.Attempt) int { return 0 }

// maintain frees what has expired, looking at part of each table at a time.
func (m *memory) maintain(context.Context) {
	m.lock()
	defer m.mu.Unlock()
	sample(m.identities, func(_ string, p *identity) { m.settle(p) })
	m.ended.purge(m.now)
	m.receipts.purge(m.now)
	m.notes.purge(m.now)
	m.shards.purge(m.now)
}

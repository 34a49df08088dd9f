package connstate

import (
	"context"
	"crypto/rand"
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
	// left has the shard that last disconnected an identity. It and stays are by subject.
	left  expiring[string, string]
	stays expiring[string, []*stayItem]

	// notices has each shard's notices, with their positions.
	notices    expiring[string, map[string]int64]
	lastNotice int64
	// id is the epoch: all is lost with the process.
	id string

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
	// These are the flags of lua/record.lua.
	local, awaiting, late bool
}

func (p *identity) decidesLocally() bool {
	return p.local && p.phase == connected
}

// NewMemory returns a Store that lives in this process.
func NewMemory(config Config) *Store {
	config = config.withDefaults()
	// Lifts and notices are numbered by the clock, so it must not start over with the process.
	started := time.Now()
	offset := time.Duration(started.UnixNano())
	return &Store{config: config, backend: &memory{
		config:     config,
		clock:      func() time.Duration { return offset + time.Since(started) },
		id:         rand.Text()[:epochLength],
		identities: map[string]*identity{},
		rosters:    map[string]map[string]*identity{},
		ended:      expiring[Stay, struct{}]{},
		receipts:   expiring[string, any]{},
		notes:      expiring[string, string]{},
		left:       expiring[string, string]{},
		stays:      expiring[string, []*stayItem]{},
		notices:    expiring[string, map[string]int64]{},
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
	*p = identity{subject: p.subject, intervals: p.intervals}
	m.save(p)
}

// logOut clears an identity that has left the game. If it was connected, a check or a
// mark that its shard still has under way must not make it present again.
func (m *memory) logOut(p *identity) {
	if p.phase == connected {
		m.left.put(p.subject, p.holder, m.now+rememberEnd)
	}
	m.clear(p)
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
	p.late = false
}

// changedBy applies the rule that, until it connects, an identity is held by
// the shard that last changed it.
func (m *memory) changedBy(p *identity, shard string) {
	if p.phase <= held && p.holder != shard {
		m.handTo(p, shard, held)
		left, _ := m.left.get(m.now, p.subject)
		p.late = left == shard
	}
}

// save counts as a touch. An identity without a holder lasts as long as its intervals.
func (m *memory) save(p *identity) {
	m.identities[p.subject] = p
	if p.phase == vacant {
		p.deadline = p.intervals.Latest()
		if m.now >= p.deadline {
			delete(m.identities, p.subject)
		}
		return
	}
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
		result, opened := p.intervals.Try(m.now, attempt)
		if opened {
			m.changedBy(p, attempt.Shard)
			m.save(p)
		}
		result.Blind = result.Outcome == ratestore.Accepted && (p.decidesLocally() || p.awaiting)
		result.Foreign = result.Blind && p.decidesLocally() && p.holder != attempt.Shard
		results[i] = result
	}
}

func (*memory) Lane(*ratestore.Attempt) int { return 0 }

func (m *memory) epoch(context.Context) (string, error) { return m.id, nil }

// maintain frees what has expired, looking at part of each table at a time.
func (m *memory) maintain(context.Context) {
	m.lock()
	defer m.mu.Unlock()
	sample(m.identities, func(_ string, p *identity) { m.settle(p) })
	m.ended.purge(m.now)
	m.receipts.purge(m.now)
	m.notes.purge(m.now)
	m.left.purge(m.now)
	m.stays.purge(m.now)
	m.notices.purge(m.now)
	m.shards.purge(m.now)
}

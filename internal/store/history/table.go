package history

import (
	"slices"
	"time"
)

// A kind of table is a letter of its key.
type kind byte

const (
	refusalsOf kind = 'r'
	movesOf    kind = 'm'
	aliasesOf  kind = 'a'
	// bearersOf is named by an alias in lower case; the others by an identity.
	bearersOf kind = 'n'
)

// These are mirrored in lua/tables.lua.
const (
	maxRefusalRows, maxOtherRows = 32, 16
	aliasesPerPlayer             = 4
	leadersPerBucket             = 32

	// The last minute is meterSlots steps, of which the newest is still filling.
	meterStep, meterSlots = 10 * time.Second, 6
	// abuseQuiet is how long after an abuse event a player raises no other.
	abuseQuiet = 5 * time.Minute
)

type tableKey struct {
	kind kind
	name string
}

// A table is a short list of rows, the last written first.
type table struct {
	meter meter // only of refusals
	rows  []row
}

type row struct {
	// field tells a row from the others, and text is replaced by each write.
	field, text string
	count       int64
	first, last time.Duration
}

// An update adds to one table. A batch has at most one for each.
type update struct {
	tableKey
	blamed int64
	// changes have different fields, and the newest comes first.
	changes []change
}

type change struct {
	field, text string
	count       int64
	// age lets the backend date it, so that changes from several nodes can be ordered.
	age time.Duration
}

func (k kind) maxRows() int {
	if k == refusalsOf {
		return maxRefusalRows
	}
	return maxOtherRows
}

// maxTables is for one bucket.
func (k kind) maxTables(maxPlayers int) int {
	tables := (maxPlayers + buckets - 1) / buckets
	if k == bearersOf {
		return aliasesPerPlayer * tables
	}
	return tables
}

func (t *table) liveRows(now, retention time.Duration) []row {
	return slices.DeleteFunc(slices.Clone(t.rows), func(r row) bool { return r.last <= now-retention })
}

func (t *table) apply(u *update, now, retention time.Duration) {
	old, rows := t.liveRows(now, retention), make([]row, 0, len(u.changes))
	for _, c := range u.changes {
		next := row{c.field, c.text, c.count, now - c.age, now - c.age}
		if i := slices.IndexFunc(old, func(r row) bool { return r.field == c.field }); i >= 0 {
			next.count, next.first, next.last = next.count+old[i].count, min(next.first, old[i].first), max(next.last, old[i].last)
			old = slices.Delete(old, i, i+1)
		}
		rows = append(rows, next)
	}
	rows = append(rows, old...)
	t.rows = rows[:min(len(rows), u.kind.maxRows())]
}

// A meter counts the refusals that a player is to blame for.
type meter struct {
	abuseAt, countedAt time.Duration
	// slots starts with the step of countedAt, and goes back.
	slots [meterSlots]int64
	// ranked has the counts in the periods of countedAt, for each of rankedSteps.
	ranked [len(rankedSteps)]int64
}

// add returns the refusals of the last minute, and whether they are abuse to be raised.
func (m *meter) add(blamed int64, now time.Duration, limit int) (minute int64, raise bool) {
	var slots [meterSlots]int64
	copy(slots[min(max(now/meterStep-m.countedAt/meterStep, 0), meterSlots):], m.slots[:])
	slots[0] += blamed
	for _, count := range slots {
		minute += count
	}
	for i, step := range rankedSteps {
		if now/step != m.countedAt/step {
			m.ranked[i] = 0
		}
		m.ranked[i] += blamed
	}
	m.slots, m.countedAt = slots, now
	if raise = limit > 0 && minute > int64(limit) && now >= m.abuseAt+abuseQuiet; raise {
		m.abuseAt = now
	}
	return minute, raise
}

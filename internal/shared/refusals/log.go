// Package refusals logs refused calls without letting a flood of them flood the
// log. Nodes and the Go client share it.
//
// Two limits apply. One key (reason, identity, RPC id) gets a line in five
// seconds, so that one spammer hides nobody else. One reason gets a burst of
// lines and then a trickle, so that changing keys gains nothing. Each line
// carries the counts of what was left out before it. What shadow waived has
// limits of its own, so that a rule on trial hides no real refusal.
package refusals

import (
	"hash/maphash"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	quietPerKey = 5 * time.Second
	burst       = 50
	trickle     = 500 * time.Millisecond
	// slots is more lines than a reason can get in quietPerKey, so a key keeps
	// its slot for as long as it must be quiet.
	slots      = burst + int(quietPerKey/trickle) + 1
	maxReasons = 64
)

// Log is safe for concurrent use.
type Log struct {
	logger  *slog.Logger
	seed    maphash.Seed
	started time.Time

	mu      sync.Mutex
	reasons []budget
}

type slot struct {
	key        uint64
	quietUntil time.Duration
	heldBack   int
}

type budget struct {
	reason string
	shadow bool
	count  uint64
	// spentUntil runs ahead of the clock by one trickle for each recent line.
	spentUntil time.Duration
	leftOut    int
	// recent holds the keys of the latest lines, newest first.
	recent [slots]slot
}

// Entry is one refusal, or one failure to read a payload.
type Entry struct {
	Reason, Shard, Identity string
	RPCID                   int32
	// Shadow marks a call that was accepted in spite of Reason.
	Shadow bool
}

// Turn is the right to write one line.
type Turn struct {
	heldBack, leftOut int
}

// New returns a Log that writes to logger.
func New(logger *slog.Logger) *Log {
	return &Log{logger: logger, seed: maphash.MakeSeed(), started: time.Now()}
}

// Admit counts entry, and says whether to [Log.Write] it. It does not allocate.
func (l *Log) Admit(entry *Entry) (Turn, bool) {
	key := l.keyOf(entry)
	now := time.Since(l.started)
	l.mu.Lock()
	defer l.mu.Unlock()
	b := &l.reasons[l.indexOf(entry)]
	b.count++
	at := 0 // the key's own slot, or else the oldest
	for at < slots-1 && b.recent[at].key != key {
		at++
	}
	old := &b.recent[at]
	if old.key == key && now < old.quietUntil {
		old.heldBack++
		return Turn{}, false
	}
	turn, ok := b.spend(now, 0)
	if !ok {
		return turn, false
	}
	if old.key == key {
		turn.heldBack = old.heldBack
	} else {
		turn.leftOut += old.heldBack
	}
	copy(b.recent[1:], b.recent[:at])
	b.recent[0] = slot{key: key, quietUntil: now + quietPerKey}
	return turn, true
}

func (l *Log) keyOf(entry *Entry) uint64 {
	return maphash.String(l.seed, entry.Identity) + uint64(entry.RPCID) //nolint:gosec // a hash
}

// Repeat counts an entry whose key was offered to [Log.Admit] a moment ago. It saves
// reading the clock, which is most of what that costs.
func (l *Log) Repeat(entry *Entry) {
	l.RepeatMany(entry, 1)
}

// RepeatMany is [Log.Repeat] for count such entries.
func (l *Log) RepeatMany(entry *Entry, count int) {
	key := l.keyOf(entry)
	l.mu.Lock()
	defer l.mu.Unlock()
	b := &l.reasons[l.indexOf(entry)]
	b.count += uint64(count) //nolint:gosec // not negative
	for at := range b.recent {
		if b.recent[at].key == key {
			b.recent[at].heldBack += count
			return
		}
	}
	b.leftOut += count
}

// AdmitSpaced is Admit for an entry whose key the store has already spaced.
func (l *Log) AdmitSpaced(entry *Entry, heldBack int) (Turn, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reasons[l.indexOf(entry)].spend(time.Since(l.started), heldBack)
}

// Skip counts entries that failed together with entry, which was offered to
// [Log.Admit]. Turning calls away must cost far less than judging them.
func (l *Log) Skip(entry *Entry, count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := &l.reasons[l.indexOf(entry)]
	b.count, b.leftOut = b.count+uint64(count), b.leftOut+count //nolint:gosec // not negative
}

// Counts returns the entries given to [Log.Admit], [Log.Repeat] and [Log.Skip], by
// reason: those in shadow, or the others.
func (l *Log) Counts(shadow bool) map[string]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := map[string]uint64{}
	for i := range l.reasons {
		if b := &l.reasons[i]; b.shadow == shadow {
			counts[b.reason] = b.count
		}
	}
	return counts
}

func (l *Log) indexOf(entry *Entry) int {
	for i := range l.reasons {
		if l.reasons[i].reason == entry.Reason && l.reasons[i].shadow == entry.Shadow {
			return i
		}
	}
	if len(l.reasons) < maxReasons {
		l.reasons = append(l.reasons, budget{reason: strings.Clone(entry.Reason), shadow: entry.Shadow})
	}
	return len(l.reasons) - 1
}

func (b *budget) spend(now time.Duration, heldBack int) (Turn, bool) {
	if b.spentUntil-now > (burst-1)*trickle {
		b.leftOut += 1 + heldBack
		return Turn{}, false
	}
	turn := Turn{heldBack, b.leftOut}
	b.spentUntil, b.leftOut = max(b.spentUntil, now)+trickle, 0
	return turn, true
}

// WriteCall is [Log.Write] for the refusal of a call.
func (l *Log) WriteCall(turn Turn, entry *Entry, detail string) {
	if entry.Shadow {
		l.Write(turn, "call would be refused", entry, detail)
	} else {
		l.Write(turn, "call refused", entry, detail)
	}
}

// Write logs an entry that was admitted.
func (l *Log) Write(turn Turn, what string, entry *Entry, detail string) {
	// An invalid call's identity may be as long as a whole request.
	identity := entry.Identity[:min(len(entry.Identity), registry.MaxTextBytes)]
	fields := []any{
		"reason", entry.Reason, "shard", entry.Shard, "identity", identity, "rpc_id", entry.RPCID,
		"detail", detail, "held_back", turn.heldBack,
	}
	if turn.leftOut > 0 {
		fields = append(fields, "others_left_out", turn.leftOut)
	}
	l.logger.Warn(what, fields...)
}

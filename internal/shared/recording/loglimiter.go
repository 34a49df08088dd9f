package recording

import (
	"hash/maphash"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	quietPerKey = 5 * time.Second
	// A reason gets a burst of lines, and then one line in each lineInterval.
	burst        = 50
	lineInterval = 500 * time.Millisecond
	// recentKeys is more lines than a reason can get in quietPerKey, so a key is
	// remembered for as long as it must be quiet.
	recentKeys = burst + int(quietPerKey/lineInterval) + 1
	maxReasons = 64
)

// LogLimiter keeps a flood of refusals from flooding the log. It is safe for concurrent use.
//
// Two limits apply. One key (reason, identity, RPC id) gets a line in five seconds, so
// that one spammer hides nobody else. One reason gets a burst of lines and then two a
// second, so that changing keys gains nothing. Each line carries the counts of what was
// skipped before it. What shadow waived has limits of its own, so that a rule on trial
// hides no real refusal.
type LogLimiter struct {
	seed    maphash.Seed
	started time.Time

	mu      sync.Mutex
	reasons []*reasonLimit
}

type reasonLimit struct {
	reason string
	shadow bool
	count  uint64
	lines  *rate.Limiter
	// skipped counts the refusals since the last line that no entry of recent counts.
	skipped int
	// recent holds the keys of the latest lines, newest first.
	recent [recentKeys]recentKey
	// maybeRecent is set for the last byte of each hash in recent. It spares most keys of a
	// flood the search.
	maybeRecent [256]bool
}

type recentKey struct {
	hash       uint64
	quietUntil time.Duration // since the limiter started
	skipped    int
}

// skippedLines counts the refusals before a line that got none of their own.
type skippedLines struct {
	sameKey, otherKeys int
}

// NewLogLimiter returns a LogLimiter that has seen no line yet.
func NewLogLimiter() *LogLimiter {
	return &LogLimiter{seed: maphash.MakeSeed(), started: time.Now()}
}

// Allow reports whether a line on a topic may be written. The topic stands for the reason.
func (l *LogLimiter) Allow(topic string) bool {
	_, ok := l.offerSpaced(tally.Verdict{Reason: topic}, 0)
	return ok
}

// AllowFrom is [LogLimiter.Allow] that also spaces the lines about one source.
func (l *LogLimiter) AllowFrom(topic, source string) bool {
	_, ok := l.offer(&Refusal{Verdict: tally.Verdict{Reason: topic}, Identity: source})
	return ok
}

// offer counts a refusal, and reports whether it gets a line.
func (l *LogLimiter) offer(refusal *Refusal) (skippedLines, bool) {
	hash := l.hashOf(refusal)
	now := time.Since(l.started)
	l.mu.Lock()
	defer l.mu.Unlock()
	limit := l.limitOf(refusal.Verdict)
	limit.count++

	place, found := limit.find(hash)
	replaced := &limit.recent[place]
	if found && now < replaced.quietUntil {
		replaced.skipped++
		return skippedLines{}, false
	}
	skipped, ok := limit.takeLine(l.started.Add(now), 0)
	if !ok {
		return skipped, false
	}
	if found {
		skipped.sameKey = replaced.skipped
	} else {
		skipped.otherKeys += replaced.skipped
	}
	limit.putFirst(place, recentKey{hash: hash, quietUntil: now + quietPerKey})
	return skipped, true
}

// offerSpaced applies only the limit of the reason, to a key that the caller has spaced.
func (l *LogLimiter) offerSpaced(verdict tally.Verdict, heldBack int) (skippedLines, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limitOf(verdict).takeLine(time.Now(), heldBack)
}

// repeat counts refusals whose key was offered a moment ago.
func (l *LogLimiter) repeat(refusal *Refusal, calls int) {
	hash := l.hashOf(refusal)
	l.mu.Lock()
	defer l.mu.Unlock()
	limit := l.limitOf(refusal.Verdict)
	limit.count += uint64(calls) //nolint:gosec // not negative
	if place, found := limit.find(hash); found {
		limit.recent[place].skipped += calls
	} else {
		limit.skipped += calls
	}
}

// skip counts a refusal that is not offered a line.
func (l *LogLimiter) skip(verdict tally.Verdict) {
	l.mu.Lock()
	defer l.mu.Unlock()
	limit := l.limitOf(verdict)
	limit.count++
	limit.skipped++
}

func (l *LogLimiter) counts(shadow bool) map[registry.Reason]uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	counts := map[registry.Reason]uint64{}
	for _, limit := range l.reasons {
		if limit.shadow == shadow {
			counts[registry.Reason(limit.reason)] = limit.count
		}
	}
	return counts
}

func (l *LogLimiter) hashOf(refusal *Refusal) uint64 {
	return maphash.String(l.seed, refusal.Identity) + uint64(refusal.RPCID) //nolint:gosec // a hash
}

// limitOf needs the lock. Past maxReasons, new reasons share the last limit.
func (l *LogLimiter) limitOf(verdict tally.Verdict) *reasonLimit {
	for _, limit := range l.reasons {
		if limit.reason == verdict.Reason && limit.shadow == verdict.Shadow {
			return limit
		}
	}
	if len(l.reasons) < maxReasons {
		l.reasons = append(l.reasons, &reasonLimit{
			reason: tally.KeepReason(verdict.Reason),
			shadow: verdict.Shadow,
			lines:  rate.NewLimiter(rate.Every(lineInterval), burst),
		})
	}
	return l.reasons[len(l.reasons)-1]
}

// find returns the place of a key among the recent ones, or else the place of the oldest.
func (r *reasonLimit) find(hash uint64) (place int, found bool) {
	if !r.maybeRecent[hash%256] {
		return recentKeys - 1, false
	}
	for i := range r.recent {
		if r.recent[i].hash == hash {
			return i, true
		}
	}
	return recentKeys - 1, false
}

// putFirst makes key the newest, and drops the one at place.
func (r *reasonLimit) putFirst(place int, key recentKey) {
	copy(r.recent[1:], r.recent[:place])
	r.recent[0] = key
	clear(r.maybeRecent[:])
	for _, recent := range r.recent {
		r.maybeRecent[recent.hash%256] = true
	}
}

// takeLine reports whether the reason has a line left, for a refusal and heldBack earlier ones.
func (r *reasonLimit) takeLine(now time.Time, heldBack int) (skippedLines, bool) {
	if !r.lines.AllowN(now, 1) {
		r.skipped += 1 + heldBack
		return skippedLines{}, false
	}
	skipped := skippedLines{sameKey: heldBack, otherKeys: r.skipped}
	r.skipped = 0
	return skipped, true
}

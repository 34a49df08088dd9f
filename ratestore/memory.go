package ratestore

import "time"

// Intervals is one identity's intervals, in memory. The zero value is empty.
// The caller provides the lock, and the time as an offset from any fixed start.
type Intervals struct {
	byKey map[intervalKey]*interval

	// These keep the limit on open intervals without a scan for every call.
	// opened counts those open at the last sweep and those opened since; none of
	// them closes before earliest, or after latest.
	opened, sweepAt  int
	earliest, latest time.Duration
}

type interval struct {
	closes     time.Duration
	quietUntil time.Duration // no warning before this
	heldBack   uint32
	survives   bool
	opener     uint64
	burst      *burst // nil for an ordinary rule
}

// spent reports whether the interval is as good as gone, swept or not.
func (i *interval) spent(now time.Duration) bool {
	neededUntil := max(i.closes, i.quietUntil)
	if i.heldBack > 0 {
		neededUntil += keepCount
	}
	return now >= neededUntil
}

// minSweep is the number of openings that a sweep waits for, at least.
const minSweep = 16

// Try judges one attempt. opened is false for a retry that is accepted again.
func (s *Intervals) Try(now time.Duration, attempt *Attempt) (result Result, opened bool) {
	key := attempt.key()
	current := s.byKey[key]
	var open *interval
	if current != nil && now < current.closes {
		open = current
		if open.opener == attempt.Opener() || (open.burst != nil && open.burst.earlier.has(attempt.Opener())) {
			return Result{Outcome: Accepted}, false
		}
		if open.burst == nil || now < open.closes-open.burst.slack {
			return open.refuse(now, attempt), false
		}
	} else if !s.makeRoom(now) {
		return Result{Outcome: TooMany}, false
	}
	burst, owed := burstAfter(now, attempt, open)
	next := &interval{closes: now + owed + attempt.Interval, heldBack: attempt.heldBack, survives: attempt.SurvivesDisconnect, opener: attempt.Opener(), burst: burst}
	if current != nil && !current.spent(now) {
		next.quietUntil, next.heldBack = current.quietUntil, current.heldBack+attempt.heldBack
	}
	if open != nil {
		s.opened-- // next takes its place
	}
	s.put(key, next)
	return Result{Outcome: Accepted}, true
}

func (s *Intervals) put(key intervalKey, open *interval) {
	if s.byKey == nil {
		s.byKey = map[intervalKey]*interval{}
	}
	s.byKey[key.kept()] = open
	s.count(open)
}

// makeRoom reports whether one more interval may open.
func (s *Intervals) makeRoom(now time.Duration) bool {
	if s.opened >= max(s.sweepAt, minSweep) && now >= s.earliest {
		s.sweep(now)
	}
	return s.opened < MaxOpen
}

func (i *interval) refuse(now time.Duration, attempt *Attempt) Result {
	result := Result{Outcome: Limited, RetryAfter: i.closes - now, Opener: i.opener}
	if i.burst != nil {
		result.RetryAfter -= i.burst.slack
		if result.unlisted = i.burst.earlier.count() > maxListed; !result.unlisted {
			result.earlier = i.burst.earlier
		}
	}
	i.heldBack += attempt.heldBack
	if now < i.quietUntil {
		i.heldBack++
		return result
	}
	result.Warn, result.HeldBack = true, int(i.heldBack)
	i.quietUntil, i.heldBack = now+warnEvery, 0
	return result
}

func (s *Intervals) count(open *interval) {
	if s.opened == 0 || open.closes < s.earliest {
		s.earliest = open.closes
	}
	s.latest = max(s.latest, open.closes)
	s.opened++
}

func (s *Intervals) sweep(now time.Duration) {
	s.opened = 0
	closed := 0
	for key, one := range s.byKey {
		switch {
		case now < one.closes:
			s.count(one)
		case one.spent(now) || closed == maxClosed:
			delete(s.byKey, key)
		default:
			closed++
		}
	}
	s.sweepAt = min(MaxOpen, s.opened+max(minSweep, len(s.byKey)))
}

// Clear drops all warning state, and every interval that does not survive a
// disconnect.
func (s *Intervals) Clear(now time.Duration) {
	all := s.byKey
	*s = Intervals{byKey: map[intervalKey]*interval{}}
	for key, one := range all {
		if one.survives && now < one.closes {
			one.quietUntil, one.heldBack = 0, 0
			s.byKey[key] = one
			s.count(one)
		}
	}
}

// Latest returns the time by which every interval has closed.
func (s *Intervals) Latest() time.Duration {
	return s.latest
}

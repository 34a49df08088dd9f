package ratestore

import (
	"encoding/binary"
	"time"
)

// Carried is an interval that a shard decided itself, and brings to the store.
type Carried struct {
	Key
	// Left is the time until it closes, and Slack how long before that a call may pass.
	Left, Slack time.Duration
}

// Merge adds an interval. It does nothing if the key has one that closes at least as late,
// or if [MaxOpen] others are open. lua/merge.lua does the same.
func (s *Intervals) Merge(now time.Duration, carried Carried) {
	key := carried.joined()
	next := &interval{closes: now + carried.Left}
	if carried.Slack > 0 {
		next.burst = &burst{slack: carried.Slack}
	}
	current := s.byKey[key]
	isOpen := current != nil && now < current.closes
	if carried.Left <= 0 || (isOpen && current.closes >= next.closes) {
		return
	}
	if isOpen {
		next.survives = current.survives
		s.opened-- // next takes its place
	} else if !s.makeRoom(now) {
		return
	}
	s.put(key, next)
}

// TakeBack undoes an attempt, if it is the last that was accepted for its key and
// its interval is still open.
func (s *Intervals) TakeBack(now time.Duration, attempt *Attempt) {
	open := s.byKey[attempt.key()]
	if open == nil || now >= open.closes || open.opener != attempt.Opener() {
		return
	}
	open.opener = 0
	if open.burst == nil {
		open.closes = now
	} else {
		open.closes -= attempt.Interval
		if last := open.burst.earlier.last(1); last != "" {
			open.opener = binary.BigEndian.Uint64([]byte(last[1:]))
			open.burst.earlier = open.burst.earlier[:len(open.burst.earlier)-openerBytes]
		}
	}
	s.earliest = min(s.earliest, open.closes)
}

// AppendCarried packs an interval for a script, in the formats of its struct library.
//
//	Hc0    the key of its entry
//	I8 I8  microseconds left, and of slack
//
//nolint:gosec // a key is under 1 KiB, and the times are not negative
func AppendCarried(packed []byte, carried Carried) []byte {
	key := carried.joined()
	packed = binary.BigEndian.AppendUint16(packed, uint16(key.storedBytes()))
	packed = key.appendStored(packed)
	packed = binary.BigEndian.AppendUint64(packed, uint64(max(carried.Left, 0).Microseconds()))
	return binary.BigEndian.AppendUint64(packed, uint64(carried.Slack.Microseconds()))
}

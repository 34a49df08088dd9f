package ratestore

import (
	"encoding/binary"
	"math"
	"time"
)

// OpenInterval describes an interval that has yet to close.
type OpenInterval struct {
	Key
	Left               time.Duration
	SurvivesDisconnect bool
}

// List returns the open intervals, in no order.
func (s *Intervals) List(now time.Duration) (open []OpenInterval) {
	for key, one := range s.byKey {
		if now < one.closes {
			open = append(open, OpenInterval{key.parsed(), one.closes - now, one.survives})
		}
	}
	return open
}

// ReadIntervals returns the open intervals among those that list_intervals in
// lua/crowd.lua gave. lua/rule.lua describes an entry.
func ReadIntervals(listed string) (open []OpenInterval, _ error) {
	const (
		timeBytes         = 8
		flagsAt, keyAt    = 20, 29
		survives, hasTail = 1, 2
	)
	if len(listed) < timeBytes {
		return nil, nil
	}
	now := readTime(listed)
	for entries := listed[timeBytes:]; entries != ""; {
		keyEnd := endOfText(entries, keyAt)
		end := keyEnd
		if keyEnd <= len(entries) && entries[flagsAt] >= hasTail {
			end = endOfText(entries, keyEnd+timeBytes)
		}
		if end > len(entries) {
			return nil, errBadReply
		}
		key, ok := ParseKey(entries[keyAt:keyEnd])
		if !ok {
			return nil, errBadReply
		}
		if left := readTime(entries) - now; left > 0 {
			open = append(open, OpenInterval{Key: key, Left: left, SurvivesDisconnect: entries[flagsAt]&survives != 0})
		}
		entries = entries[end:]
	}
	return open, nil
}

// readTime reads a double that counts microseconds.
func readTime(packed string) time.Duration {
	return time.Duration(math.Float64frombits(binary.BigEndian.Uint64([]byte(packed[:8])))) * time.Microsecond
}

// endOfText returns where a text ends that starts with its length in two bytes. The result
// is past the end of packed if that is cut short.
func endOfText(packed string, at int) int {
	if at+2 > len(packed) {
		return at + 2
	}
	return at + 2 + int(binary.BigEndian.Uint16([]byte(packed[at:at+2])))
}

// Lift drops the intervals that it is told to, and returns how many were open.
func (s *Intervals) Lift(now time.Duration, lifts func(Key) bool) (lifted int) {
	for key, one := range s.byKey {
		if lifts(key.parsed()) {
			if delete(s.byKey, key); now < one.closes {
				lifted++
			}
		}
	}
	s.latest = 0
	s.sweep(now)
	return lifted
}

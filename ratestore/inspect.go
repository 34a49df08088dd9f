package ratestore

import "time"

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

package connstate

import (
	"context"
	"errors"
	"time"
)

// SetClock replaces the backend's clock.
func (s *Store) SetClock(now func() time.Duration) {
	switch backend := s.backend.(type) {
	case *memory:
		backend.clock = now
	case *redisBackend:
		backend.FixedTime = func() time.Time { return time.UnixMicro(now().Microseconds()) }
	}
}

// ForgetEpoch has the next heartbeat ask a Redis Cluster's slots, as it would a second later.
func (s *Store) ForgetEpoch() {
	s.backend.(*redisBackend).epochs.askedAt = time.Time{}
}

// Crashing returns the store as a node has it that dies when it comes to clear
// identities.
func (s *Store) Crashing() *Store {
	return &Store{backend: crashing{s.backend}, config: s.config}
}

type crashing struct{ backend }

func (crashing) sweep(context.Context, string, visit) (swept, error) {
	return swept{}, errors.New("crashed")
}

// MemoryEntries counts all that the memory backend holds.
func (s *Store) MemoryEntries() int {
	m := s.backend.(*memory)
	return len(m.identities) + len(m.rosters) + len(m.ended) + len(m.receipts) + len(m.notes) + len(m.shards) +
		len(m.left) + len(m.stays) + len(m.notices)
}

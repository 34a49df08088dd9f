// Package expiring is a map whose entries expire, as Redis keys do. The in-memory
// stores are built on it.
//
// It has no lock, clock or goroutine. Its owner locks, passes the time in, and calls
// [Map.Purge] now and then.
package expiring

import (
	"iter"
	"time"
)

// NewClock returns a clock that counts from 1970, so that its times keep rising across
// a restart. Later changes to the system's clock do not move it.
func NewClock() func() time.Duration {
	started := time.Now()
	offset := time.Duration(started.UnixNano())
	return func() time.Duration { return offset + time.Since(started) }
}

// Map keeps its entries in order of expiry. The zero value is empty. It must not be
// copied after its first use.
type Map[K comparable, V any] struct {
	// Limit, unless it is 0, bounds the entries. Those that expire first make room.
	Limit int
	// OnRemove, if set, is called for each value that is removed or replaced.
	OnRemove func(K, V)

	byKey map[K]*entry[K, V]
	// ring joins the ends of a list: ring.next expires first, and ring.prev last.
	ring entry[K, V]
}

type entry[K comparable, V any] struct {
	key        K
	value      V
	expires    time.Duration
	prev, next *entry[K, V]
}

// Get returns the value of a key that has not expired.
func (m *Map[K, V]) Get(now time.Duration, key K) (value V, ok bool) {
	if e := m.byKey[key]; e != nil && now < e.expires {
		return e.value, true
	}
	return value, false
}

// Put sets a key. It takes one step for each entry that expires later than this one, so
// nearly all entries of a Map should have the same time to live.
func (m *Map[K, V]) Put(key K, value V, expires time.Duration) {
	if m.byKey == nil {
		m.byKey = map[K]*entry[K, V]{}
		m.ring.prev = &m.ring
		m.ring.next = &m.ring
	}
	m.Delete(key)
	if m.Limit > 0 && len(m.byKey) >= m.Limit {
		m.Delete(m.ring.next.key)
	}
	prev := m.ring.prev
	for prev != &m.ring && prev.expires > expires {
		prev = prev.prev
	}
	e := &entry[K, V]{key: key, value: value, expires: expires, prev: prev, next: prev.next}
	e.prev.next = e
	e.next.prev = e
	m.byKey[key] = e
}

// Delete removes a key, if it is there.
func (m *Map[K, V]) Delete(key K) {
	e := m.byKey[key]
	if e == nil {
		return
	}
	e.prev.next = e.next
	e.next.prev = e.prev
	delete(m.byKey, key)
	if m.OnRemove != nil {
		m.OnRemove(key, e.value)
	}
}

// Purge removes the entries that have expired.
func (m *Map[K, V]) Purge(now time.Duration) { m.PurgeAtMost(now, m.Len()) }

// PurgeAtMost is [Map.Purge] for a caller who holds a lock. The oldest entries go first.
func (m *Map[K, V]) PurgeAtMost(now time.Duration, limit int) {
	for range min(limit, m.Len()) {
		oldest := m.ring.next
		if now < oldest.expires {
			return
		}
		m.Delete(oldest.key)
	}
}

// Len counts the entries, with those that have expired but are not purged yet.
func (m *Map[K, V]) Len() int { return len(m.byKey) }

// All yields the entries that have not expired, in no order.
func (m *Map[K, V]) All(now time.Duration) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for key, e := range m.byKey {
			if now < e.expires && !yield(key, e.value) {
				return
			}
		}
	}
}

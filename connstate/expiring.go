package connstate

import "time"

// expiring is a map whose entries end, as Redis keys do.
type expiring[K comparable, V any] map[K]expiringValue[V]

type expiringValue[V any] struct {
	value V
	ends  time.Duration
}

func (e expiring[K, V]) get(now time.Duration, key K) (value V, ok bool) {
	if entry := e[key]; now < entry.ends {
		return entry.value, true
	}
	return value, false
}

// put makes room, if it must, by dropping any one entry.
func (e expiring[K, V]) put(key K, value V, ends time.Duration) {
	if len(e) >= maxEntries {
		for victim := range e {
			delete(e, victim)
			break
		}
	}
	e[key] = expiringValue[V]{value, ends}
}

func (e expiring[K, V]) purge(now time.Duration) {
	sample(e, func(key K, entry expiringValue[V]) {
		if now >= entry.ends {
			delete(e, key)
		}
	})
}

// sample visits a bounded part of a table. Go starts each walk at a new place.
func sample[K comparable, V any](table map[K]V, visit func(K, V)) {
	left := 16384
	for key, value := range table {
		visit(key, value)
		if left--; left == 0 {
			return
		}
	}
}

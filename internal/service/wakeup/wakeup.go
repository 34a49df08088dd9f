// Package wakeup lets goroutines wait for something to happen to a name, such as a message
// for a shard. A wake-up carries nothing: the waiter looks for itself.
package wakeup

import (
	"maps"
	"slices"
	"sync"
)

// Waiters is a set of waiters, by name. The zero value is empty. It has one entry for
// each request under way, so the limits on requests bound it.
type Waiters struct {
	mu     sync.Mutex
	byName map[string]map[*Waiter]struct{}
}

// Waiter misses no wake-up between [Waiters.Add] and [Waiter.Close].
type Waiter struct {
	set   *Waiters
	name  string
	woken chan struct{}
}

// Add returns a new waiter for name.
func (w *Waiters) Add(name string) *Waiter {
	waiter := &Waiter{set: w, name: name, woken: make(chan struct{}, 1)}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byName == nil {
		w.byName = map[string]map[*Waiter]struct{}{}
	}
	if w.byName[name] == nil {
		w.byName[name] = map[*Waiter]struct{}{}
	}
	w.byName[name][waiter] = struct{}{}
	return waiter
}

// Wake wakes all waiters for those names.
func (w *Waiters) Wake(names []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, name := range names {
		for waiter := range w.byName[name] {
			waiter.Wake()
		}
	}
}

// Names returns the names that have waiters.
func (w *Waiters) Names() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.byName))
}

// Woken gives one value for any number of wake-ups since it last gave one.
func (w *Waiter) Woken() <-chan struct{} { return w.woken }

// Wake wakes this waiter alone.
func (w *Waiter) Wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// Close takes the waiter out of its set.
func (w *Waiter) Close() {
	w.set.mu.Lock()
	defer w.set.mu.Unlock()
	delete(w.set.byName[w.name], w)
	if len(w.set.byName[w.name]) == 0 {
		delete(w.set.byName, w.name)
	}
}

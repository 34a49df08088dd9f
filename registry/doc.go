// Package registry holds what mods declare (ranges of RPC ids and their
// definitions) and the receive rules that need no state.
//
// It is pure: no I/O and no clock. A [Registry] is immutable, so any number of
// goroutines read one without a lock. [Registry.Apply] returns a new one that
// shares nearly all of its memory with the old.
package registry

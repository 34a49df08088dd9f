// Package registry holds what mods declare, and the rules for calls that need no state.
//
// A [Manifest] declares modules. Each [Module] owns a range of RPC ids, and has a
// [Definition] for each RPC. [ParseManifest] reads a manifest, [Registry.Apply] registers
// it, and [Judge] checks a [Call] against its definition.
//
// The package does no I/O and reads no clock. A [Registry] is immutable, so any number of
// goroutines may read one without a lock. [Registry.Apply] returns a new one that shares
// nearly all of its memory with the old.
package registry

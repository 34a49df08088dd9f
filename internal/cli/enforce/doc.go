// Package enforce reads RPC registrations from DayZ's Enforce Script, and writes
// them.
//
// It is not a compiler. Files are scanned into tokens, preprocessed, and searched for
// enums, constants and calls of RaG Core. A constant is evaluated only when a registration
// needs it, so the rest of a mod may hold anything. If a value depends on something that
// the files do not show, the error names the file and the line.
//
// An annotation is a comment of the form "// shardwarden: {JSON}". It holds the fields of
// a manifest that RaG Core has no argument for.
//
// [Scripts] evaluates lazily, so it is not safe for concurrent use.
package enforce

// Package enforce reads RPC registrations from DayZ's Enforce Script, and writes
// them.
//
// It is no compiler. Files are scanned into tokens, preprocessed, and searched
// for enums, constants and calls of RaG Core. A value is worked out only when a
// registration needs it, so the rest of a mod may hold anything. Where a value
// depends on what the files do not show, that is a fault with a file and a line.
package enforce

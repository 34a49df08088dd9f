package rig

// Stall says which of a process's waits for the disk never end.
type Stall uint32

// The stalls.
const (
	StallNone Stall = iota
	// StallFiles holds fsync, which ends a snapshot, but not the log's fdatasync.
	StallFiles
	StallAll
)

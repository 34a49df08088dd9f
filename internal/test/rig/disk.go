package rig

// Stall selects the sync calls that a [Disk] blocks.
type Stall uint32

const (
	// StallNone lets every call through.
	StallNone Stall = iota
	// StallFiles blocks fsync, which completes a snapshot, but not the Raft log's fdatasync.
	StallFiles
	// StallAll blocks both fsync and fdatasync.
	StallAll
)

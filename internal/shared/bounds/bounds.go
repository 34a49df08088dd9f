// Package bounds holds the limits on requests that both a node and the Go client check.
package bounds

const (
	// MaxAliases is how many aliases one connect may give.
	MaxAliases = 8
	// MaxMarks is how many marks one player may have, and so how many a connect may claim.
	// connstate/lua/steps.lua repeats it.
	MaxMarks = 1024
	// MaxBatchItems is how many connects, disconnects and other items one batch may have.
	MaxBatchItems = 4096
	// MaxWaitMS is the longest wait that a long poll may ask for. It stays below the ten
	// seconds after which DayZ gives up on a request.
	MaxWaitMS = 8000
)

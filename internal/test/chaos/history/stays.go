package history

import (
	"fmt"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

// Rule is the rate rule of an RPC that a player's holder decides.
type Rule struct {
	RPCID    int32
	Interval time.Duration
	// Slack is how long before its interval closes a call may pass, by burst and tolerance.
	Slack time.Duration
}

// Player is everything that one identity did, from its first stay to its last.
type Player struct {
	Identity string
	Stays    []*Stay
	Lifts    []Lift
}

// Stay is one stay of a player on a shard. Its span runs from the start of the
// connect until the shard had ended the stay, or had died.
type Stay struct {
	Span
	Shard string
	// Local says that the shard decided the calls. Otherwise the store did.
	Local bool
	// Answered is when the connect was known to have its answer, or zero.
	Answered time.Duration
	// Missed says that the shard was told of a missed hand-over.
	Missed bool
	// Logout is set if the stay did not end with a transfer.
	Logout *Logout
	// Calls are in the order in which they were made.
	Calls []Call
}

func (s *Stay) String() string {
	return fmt.Sprintf("the stay on %s at %v", s.Shard, s.Span)
}

// Logout is the end of a stay that clears the player's intervals.
type Logout struct {
	Start time.Duration
	// Seen is when a node then said that the player was offline, or zero.
	Seen time.Duration
}

// Call is one call of a stay. With neither Accepted nor a Reason, its shard died.
type Call struct {
	Span
	Reason   registry.Reason `json:",omitempty"`
	RPCID    int32
	Accepted bool `json:",omitempty"`
	Degraded bool `json:",omitempty"`
	// Ready says that the stay had announced its arrival before the call.
	Ready bool `json:",omitempty"`
}

// Lift is an operator's request to drop a player's intervals, repeated until a
// node answered it.
type Lift struct {
	Span
	// RPCID is 0 for every RPC.
	RPCID int32
}

func (l *Lift) covers(rule Rule) bool {
	return l.RPCID == 0 || l.RPCID == rule.RPCID
}

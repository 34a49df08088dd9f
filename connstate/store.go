// Package connstate holds what follows a player from shard to shard: the
// connection and its holder, marks, and (through package ratestore) open
// intervals. It also tracks which shards are alive.
//
// A [Store] is backed by Redis or by memory. Every operation on an identity is
// one atomic step, a script or a lock, and may be repeated: a script that runs
// twice after a lost reply gives its first answer again. The backend's clock
// decides everything.
//
// A local stay decides its player's intervals on its own shard. The store then keeps
// track of which stays owe a hand-over, takes their intervals in, and holds the recalls
// and lifts that wait for each shard. docs/hand-over.md has the protocol.
//
// Callers check the sizes of strings. A Store is safe for concurrent use.
package connstate

import (
	"cmp"
	"context"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

// The scripts in lua have the same values.
const (
	forgetAfter = 24 * time.Hour
	// touchSlack is added to an expiry, so that most touches need not move it.
	touchSlack  = 10 * time.Minute
	rememberEnd = 10 * time.Minute
	receiptLife = 30 * time.Second
	maxMarks    = 1024
	rosterChunk = 128
	// These bound the stays that owe a hand-over for one identity, the lifts that are
	// remembered for one stay, and the notices that wait for one shard.
	maxDebts   = 16
	maxLifts   = 64
	maxNotices = 65536
)

// Config tunes a [Store]. A zero field takes its default.
type Config struct {
	// Prefix starts every Redis key. It must hold no braces. Default "shardwarden".
	Prefix string
	// Timeout bounds each step in the backend. Default one second.
	Timeout time.Duration
	// TransferWindow is how long an identity may be in transit. Default two minutes.
	TransferWindow time.Duration
	// ShardTimeout is how long a shard may be silent. Default 90 seconds.
	ShardTimeout time.Duration
	// HandoverWait is how long a connect waits for what local stays owe. Default one second.
	HandoverWait time.Duration
}

func (c Config) withDefaults() Config {
	return Config{
		Prefix:         cmp.Or(c.Prefix, "shardwarden"),
		Timeout:        cmp.Or(c.Timeout, time.Second),
		TransferWindow: cmp.Or(c.TransferWindow, 2*time.Minute),
		ShardTimeout:   cmp.Or(c.ShardTimeout, 90*time.Second),
		HandoverWait:   cmp.Or(c.HandoverWait, time.Second),
	}
}

// debtLife is how long connects wait for a hand-over that does not come. By then, a
// dead shard's players would have been cleared.
func (c Config) debtLife() time.Duration {
	return max(c.ShardTimeout, 10*c.HandoverWait)
}

// tendInterval is the pace of [Store.Tend].
func (c Config) tendInterval() time.Duration {
	return min(max(c.ShardTimeout/10, 20*time.Millisecond), time.Second)
}

// outageAfter is the gap between visits to the store that counts as an outage.
func (c Config) outageAfter() time.Duration {
	return 3 * c.tendInterval()
}

// Store is the state of all players and shards. It is a [ratestore.Store].
type Store struct {
	backend backend
	config  Config
}

// A backend makes single steps atomic. What takes several steps, such as a
// mission finish, is written once, on top of it.
type backend interface {
	ratestore.Store

	connect(ctx context.Context, receipt string, request Connect) (Arrival, outstanding, error)
	disconnect(ctx context.Context, receipt string, request Disconnect) (Outcome, error)
	writeOpened(ctx context.Context, stay Stay, opened Carried) error
	takeBack(ctx context.Context, attempt *ratestore.Attempt) error
	mark(ctx context.Context, receipt string, request Mark) (MarkResult, error)
	locate(ctx context.Context, identities []string) ([]Location, error)
	inspect(ctx context.Context, identity string) (Player, error)
	// lift also returns the lifts of the current local stay, oldest first.
	lift(ctx context.Context, receipt string, request Lift) (Lifted, []Notice, error)

	// addNotices returns how many of them were new.
	addNotices(ctx context.Context, shard string, notices []string) (added int, err error)
	removeNotices(ctx context.Context, shard string, notices []string) error
	// readNotices returns those past a position, oldest first.
	readNotices(ctx context.Context, shard string, after int64, limit int) ([]storedNotice, error)
	// epoch changes whenever the backend may have lost writes. It is "" while unknown.
	epoch(ctx context.Context) (string, error)

	// sweep visits every identity that a shard holds, in chunks.
	sweep(ctx context.Context, shard string, visit visit) (swept, error)
	// holders lists the shards that hold any identity.
	holders(ctx context.Context) ([]string, error)
	census(ctx context.Context) (map[string]int, error)

	loadShard(ctx context.Context, shard string) (record string, now clock, err error)
	// swapShard replaces old. due is the uptime at which the record needs
	// attention, or 0 for never.
	swapShard(ctx context.Context, shard, old, record string, due time.Duration) (swapped bool, err error)
	// dueShards lists shards that need attention within ahead, soonest first.
	dueShards(ctx context.Context, ahead time.Duration, limit int) ([]string, error)

	// swapNote sets a cluster-wide value if it is old now, and returns what it
	// is afterwards. An absent note is "". A life of 0 is for ever.
	swapNote(ctx context.Context, name, old, value string, life time.Duration) (string, error)

	// maintain does the backend's own periodic work.
	maintain(ctx context.Context)
}

// A clock is the backend's time, and how much of it the cluster was up for.
type clock struct {
	now, uptime time.Duration
}

// Open implements [ratestore.Store].
func (s *Store) Open(ctx context.Context, attempts []ratestore.Attempt, results []ratestore.Result) {
	s.backend.Open(ctx, attempts, results)
}

// Lane implements [ratestore.Store].
func (s *Store) Lane(attempt *ratestore.Attempt) int {
	return s.backend.Lane(attempt)
}

// ShardTimeout returns how long a shard may be silent.
func (s *Store) ShardTimeout() time.Duration {
	return s.config.ShardTimeout
}

// InMemory reports whether the state lives in this process alone.
func (s *Store) InMemory() bool {
	_, inMemory := s.backend.(*memory)
	return inMemory
}

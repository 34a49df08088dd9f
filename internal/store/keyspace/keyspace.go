// Package keyspace lays out the Redis keys of all stores. docs/redis-and-nats.md lists
// every key.
//
// A key starts with a base: the prefix, the key format and a hash tag, as in
// "shardwarden:1:{07}:". The tag holds no user text, so on Redis Cluster all keys with
// one base are in one slot, and one script can use them together.
//
// Nodes of different versions share a Redis during an upgrade. Nothing here can change
// without a new format and a migration.
package keyspace

import (
	"cmp"
	"fmt"
	"hash/crc32"
)

const (
	format        = 1
	defaultPrefix = "shardwarden"

	// Buckets is the number of slots that player state and mail are spread over.
	Buckets = 64
	// HistoryBuckets is the same for the history.
	HistoryBuckets = 16
)

// Bases has the base of each bucket.
type Bases [Buckets]string

// Keyspace has the bases under one prefix. It is not changed after [New].
type Keyspace struct {
	// Root has no hash tag. It is for single keys that describe the whole cluster.
	Root string
	// Shards is for heartbeats, presence and notices.
	Shards string
	// Players and Mail use the same slots, so balancing a Redis Cluster for one of them
	// balances the other too.
	Players, Mail Bases

	History                    [HistoryBuckets]string
	HistoryCounts, HistoryFeed string
}

// New returns the keyspace under a prefix, which must hold no braces. The empty prefix
// means "shardwarden".
func New(prefix string) *Keyspace {
	root := fmt.Sprintf("%s:%d:", cmp.Or(prefix, defaultPrefix), format)
	keys := &Keyspace{
		Root:          root,
		Shards:        root + "{shards}:",
		HistoryCounts: root + "{history-counts}:",
		HistoryFeed:   root + "{history-feed}:",
	}
	for bucket := range Buckets {
		keys.Players[bucket] = fmt.Sprintf("%s{%02d}:", root, bucket)
		keys.Mail[bucket] = keys.Players[bucket] + "mail:"
	}
	for bucket := range HistoryBuckets {
		keys.History[bucket] = fmt.Sprintf("%s{history-%02d}:", root, bucket)
	}
	return keys
}

// Bucket returns the bucket of a name, such as an identity or a shard.
func Bucket(name string) int {
	return int(crc32.ChecksumIEEE([]byte(name)) % Buckets)
}

// HistoryBucket returns the bucket of a name in the history.
func HistoryBucket(name string) int {
	return Bucket(name) % HistoryBuckets
}

package connstate

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/ratestore"
)

const (
	// keyFormat is part of every key. The layout under it, the number of buckets
	// and bucketOf cannot change without a new format and a migration.
	keyFormat = 1
	buckets   = 64
)

type redisBackend struct {
	luarun.Runner
	cluster *redis.ClusterClient // nil unless Client is one
	config  Config

	// root starts every key. Each bucket's base adds a hash tag without user text.
	root  string
	bases [buckets]string
	lanes [buckets]atomic.Int32

	// Steps on identities wait in the queue of their lane. Heartbeats and notices have
	// their own, so that a crowd of connects delays no recall.
	playerQueues [buckets]stepQueue
	shardQueue   stepQueue

	epochs epochCache
}

// NewRedis returns a Store on a standalone, Sentinel or Cluster Redis, version 7
// or later. The client should have ContextTimeoutEnabled.
func NewRedis(client redis.UniversalClient, config Config) *Store {
	config = config.withDefaults()
	r := &redisBackend{
		Runner: luarun.Runner{Client: client, Timeout: config.Timeout}, config: config,
		root: fmt.Sprintf("%s:%d:", config.Prefix, keyFormat),
	}
	r.cluster, _ = client.(*redis.ClusterClient)
	for bucket := range r.bases {
		r.bases[bucket] = fmt.Sprintf("%s{%02d}:", r.root, bucket)
	}
	return &Store{backend: r, config: config}
}

func bucketOf(shard, identity string) int {
	if identity == "" {
		identity = shard
	}
	return int(crc32.ChecksumIEEE([]byte(identity)) % buckets)
}

func (r *redisBackend) Lane(attempt *ratestore.Attempt) int {
	if r.cluster == nil {
		return 0
	}
	return int(r.lanes[bucketOf(attempt.Shard, attempt.Identity)].Load())
}

// maintain gives each master of a Cluster its own lane.
func (r *redisBackend) maintain(ctx context.Context) {
	if r.cluster == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	var masters []*redis.Client
	for bucket, base := range r.bases {
		master, err := r.cluster.MasterForKey(ctx, base)
		if err != nil {
			return // the lanes of before still give right answers
		}
		if !slices.Contains(masters, master) {
			masters = append(masters, master)
		}
		r.lanes[bucket].Store(int32(slices.Index(masters, master))) //nolint:gosec // at most 64
	}
}

package connstate

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/ratestore"
)

const (
	// keyFormat is part of every key. The layout under it, the number of buckets
	// and bucketOf cannot change without a new format and a migration.
	keyFormat = 1
	buckets   = 64
	// scriptSize bounds how long one script keeps Redis from other work.
	scriptSize = 256
)

type redisBackend struct {
	client  redis.UniversalClient
	cluster *redis.ClusterClient // nil unless client is one
	config  Config

	// root starts every key. Each bucket's base adds a hash tag without user text.
	root  string
	bases [buckets]string
	lanes [buckets]atomic.Int32

	// fixedTime is empty outside tests, which leaves the time to Redis.
	fixedTime func() string
}

// NewRedis returns a Store on a standalone, Sentinel or Cluster Redis, version 7
// or later. The client should have ContextTimeoutEnabled.
func NewRedis(client redis.UniversalClient, config Config) *Store {
	config = config.withDefaults()
	r := &redisBackend{
		client: client, config: config,
		root:      fmt.Sprintf("%s:%d:", config.Prefix, keyFormat),
		fixedTime: func() string { return "" },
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

// A checkRun is the attempts that one script judges.
type checkRun struct {
	invocation
	packed    []byte
	positions []int
}

// newCheckRun makes room for its likely share of the attempts that are left.
func (r *redisBackend) newCheckRun(bucket, left int) *checkRun {
	const usualAttemptBytes = 64
	if r.cluster != nil {
		left = 1 + left/buckets
	}
	size := min(left, scriptSize)
	return &checkRun{
		invocation: invocation{script: checkScript, keys: append(make([]string, 0, 1+size), r.bases[bucket])},
		packed:     make([]byte, 0, size*usualAttemptBytes), positions: make([]int, 0, size),
	}
}

func (r *redisBackend) Open(ctx context.Context, attempts []ratestore.Attempt, results []ratestore.Result) {
	// One Redis takes all buckets in one script; a Cluster needs one per slot.
	var filling [buckets]*checkRun
	var runs []*checkRun
	var invocations []*invocation
	for i := range attempts {
		shard, identity := attempts[i].Shard, attempts[i].Identity
		slot := bucketOf(shard, identity)
		key := r.bases[slot] + ratestore.Subject(shard, identity)
		if r.cluster == nil {
			slot = 0
		}
		run := filling[slot]
		if run == nil || len(run.positions) == scriptSize {
			run = r.newCheckRun(slot, len(attempts)-i)
			filling[slot], runs, invocations = run, append(runs, run), append(invocations, &run.invocation)
		}
		run.keys = append(run.keys, key)
		run.packed = ratestore.AppendAttempt(run.packed, &attempts[i])
		run.positions = append(run.positions, i)
	}
	for _, run := range runs {
		run.args = []any{run.packed}
	}
	r.run(ctx, invocations...)
	for _, run := range runs {
		replies, err := run.reply.Text()
		for _, i := range run.positions {
			if err != nil {
				results[i] = ratestore.Result{Err: err}
			} else {
				results[i], replies = ratestore.ReadResult(replies)
			}
		}
	}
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

package connstate

import (
	"cmp"
	"context"
	"embed"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/ratestore"
)

//go:embed lua
var luaFiles embed.FS

func lua(names ...string) string { return luarun.Source(luaFiles, names...) }

var (
	ruleLua, fullRuleLua = ratestore.Lua()

	// recordLua is enough for an ordinary check. identityLua adds loading and saving.
	recordLua   = luarun.Prelude + ruleLua + lua("record")
	identityLua = fullRuleLua + lua("identity")

	checkScript   = luarun.NewScript(recordLua, strings.Replace(lua("check"), "--INCLUDE identity", identityLua, 1))
	playersScript = luarun.NewScript(recordLua, identityLua, lua("ended", "stays", "steps", "connect", "players"))
	sweepScript   = luarun.NewScript(recordLua, identityLua, lua("ended", "sweep"))
	inspectScript = luarun.NewScript(recordLua, identityLua, lua("ended", "stays", "inspect"))
	locateScript  = luarun.NewScript(luarun.Prelude, lua("record", "locate"))
	censusScript  = luarun.NewScript(luarun.Prelude, lua("census"))
	holdersScript = luarun.NewScript(luarun.Prelude, lua("holders"))
	shardsScript  = luarun.NewScript(luarun.Prelude, lua("shards"))
	noticesScript = luarun.NewScript(luarun.Prelude, lua("notices"))
	epochScript   = luarun.NewScript(lua("epoch"))
	swapScript    = luarun.NewScript(lua("swap"))
)

type redisBackend struct {
	luarun.Runner
	config Config
	keys   *keyspace.Keyspace
	// lanes numbers the master of each bucket. Without Redis Cluster, all are 0.
	lanes [keyspace.Buckets]atomic.Int32

	// Steps on identities wait in the queue of their lane. Heartbeats and notices have
	// their own queue, so that a rush of connects delays no recall.
	playerQueues [keyspace.Buckets]stepQueue
	shardQueue   stepQueue

	epochs epochCache
}

// NewRedis returns a Store on a standalone, Sentinel or Cluster Redis, version 7
// or later. The client should have ContextTimeoutEnabled.
func NewRedis(client redis.UniversalClient, config Config) *Store {
	config = config.withDefaults()
	return &Store{config: config, backend: &redisBackend{
		Runner: luarun.Runner{Client: client, Timeout: config.Timeout},
		config: config,
		keys:   keyspace.New(config.Prefix),
	}}
}

// bucketOf uses the shard for singleplayer calls, which have no identity.
func bucketOf(shard, identity string) int {
	return keyspace.Bucket(cmp.Or(identity, shard))
}

// recordKey returns the key of an identity's record, and its bucket.
func (r *redisBackend) recordKey(shard, identity string) (bucket int, key string) {
	bucket = bucketOf(shard, identity)
	return bucket, r.keys.Players[bucket] + ratestore.Subject(shard, identity)
}

// inEveryBucket prepares one run of a script for each bucket, on the key with this name.
func (r *redisBackend) inEveryBucket(script *luarun.Script, name string, args ...any) []*luarun.Invocation {
	runs := make([]*luarun.Invocation, keyspace.Buckets)
	for bucket, base := range r.keys.Players {
		runs[bucket] = &luarun.Invocation{Script: script, Keys: []string{base, base + name}, Args: args}
	}
	return runs
}

// maintain gives each master of a Redis Cluster its own lane.
func (r *redisBackend) maintain(ctx context.Context) {
	cluster := r.Cluster()
	if cluster == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	var masters []*redis.Client
	for bucket, base := range r.keys.Players {
		master, err := cluster.MasterForKey(ctx, base)
		if err != nil {
			return // outdated lanes still give right answers
		}
		if !slices.Contains(masters, master) {
			masters = append(masters, master)
		}
		r.lanes[bucket].Store(int32(slices.Index(masters, master))) //nolint:gosec // at most 64
	}
}

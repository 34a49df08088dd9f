package testkit

import (
	"testing"

	"github.com/shardwarden/shardwarden/internal/rig"
)

// Sentinel starts a Redis master, its replica and a sentinel.
func Sentinel(tb testing.TB) *rig.Sentinel {
	tb.Helper()
	NeedRedis(tb)
	sentinel, err := rig.StartSentinel(Context(tb), tb.TempDir())
	Must(tb, err)
	tb.Cleanup(sentinel.Close)
	return sentinel
}

// RedisCluster starts a Redis Cluster of three masters.
func RedisCluster(tb testing.TB) *rig.RedisCluster {
	tb.Helper()
	NeedRedis(tb)
	cluster, err := rig.StartRedisCluster(Context(tb), tb.TempDir())
	Must(tb, err)
	tb.Cleanup(cluster.Close)
	return cluster
}

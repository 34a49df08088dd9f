package testkit

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/test/rig"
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

// RestoreRedis runs a fixture under another key prefix. Each of its lines is a
// comment, or a verb and its quoted arguments.
func RestoreRedis(tb testing.TB, client redis.UniversalClient, path, prefix string) {
	tb.Helper()
	fixture, err := os.ReadFile(path) //nolint:gosec // a test's own
	Must(tb, err)
	for line := range strings.Lines(string(fixture)) {
		if line[0] == '#' {
			continue
		}
		verb, rest, _ := strings.Cut(line, " ")
		command := []any{verb}
		for rest = strings.TrimSpace(rest); rest != ""; {
			quoted, err := strconv.QuotedPrefix(rest)
			Must(tb, err)
			argument, err := strconv.Unquote(quoted)
			Must(tb, err)
			if len(command) == 1 {
				argument = prefix + strings.TrimPrefix(argument, "shardwarden")
			}
			command, rest = append(command, argument), strings.TrimSpace(rest[len(quoted):])
		}
		Must(tb, client.Do(tb.Context(), command...).Err())
	}
}

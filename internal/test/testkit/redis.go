package testkit

import (
	"context"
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

// RedisCommander is a go-redis client, or a [rig.Redis]. Naming a type of client instead
// would add seconds to this package's compile time.
type RedisCommander interface {
	Do(ctx context.Context, command ...any) *redis.Cmd
}

// RestoreRedis replays a fixture of Redis commands, and replaces the prefix "shardwarden"
// of each key. Each line is a # comment, or a command whose arguments are Go string
// literals, the first of which is the key.
func RestoreRedis(tb testing.TB, client RedisCommander, path, prefix string) {
	tb.Helper()
	fixture, err := os.ReadFile(path) //nolint:gosec // the test chooses the path
	Must(tb, err)
	for line := range strings.Lines(string(fixture)) {
		if line[0] == '#' {
			continue
		}
		verb, rest, _ := strings.Cut(line, " ")
		command := []any{verb}
		rest = strings.TrimSpace(rest)
		for rest != "" {
			quoted, err := strconv.QuotedPrefix(rest)
			Must(tb, err)
			argument, err := strconv.Unquote(quoted)
			Must(tb, err)
			if len(command) == 1 {
				argument = prefix + strings.TrimPrefix(argument, "shardwarden")
			}
			command = append(command, argument)
			rest = strings.TrimSpace(rest[len(quoted):])
		}
		Must(tb, client.Do(tb.Context(), command...).Err())
	}
}

package connstate

import (
	"context"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

func (r *redisBackend) noticesKey(shard string) string { return r.keys.Shards + "n:" + shard }

// onNotices runs an operation of lua/notices.lua.
func (r *redisBackend) onNotices(ctx context.Context, shard, operation string, args ...any) luarun.Reply {
	return r.notices.Call(ctx, noticesScript, []string{r.keys.Shards, r.noticesKey(shard)}, append([]any{operation}, args...)...)
}

func (r *redisBackend) addNotices(ctx context.Context, shard string, notices []string) (int, error) {
	reply := r.onNotices(ctx, shard, "add", asArgs(notices)...)
	return reply.Int(), reply.Err()
}

func (r *redisBackend) removeNotices(ctx context.Context, shard string, notices []string) error {
	reply := r.onNotices(ctx, shard, "remove", asArgs(notices)...)
	return reply.Err()
}

func (r *redisBackend) readNotices(ctx context.Context, shard string, after int64, limit int) ([]storedNotice, error) {
	reply := r.onNotices(ctx, shard, "read", after, limit)
	var notices []storedNotice
	for reply.Len() > 0 {
		notices = append(notices, storedNotice{text: reply.Text(), position: reply.Int64()})
	}
	return notices, reply.Err()
}

func (r *redisBackend) withNotices(ctx context.Context, shards []string) (found []string, _ error) {
	var runs []*luarun.Invocation
	for chunk := range slices.Chunk(shards, shardsPerStep) {
		keys := []string{r.keys.Shards}
		for _, shard := range chunk {
			keys = append(keys, r.noticesKey(shard))
		}
		runs = append(runs, &luarun.Invocation{Script: existingScript, Keys: keys})
	}
	const scriptsPerTrip = 8
	err := r.notices.RunInChunks(ctx, runs, scriptsPerTrip, func(reply *luarun.Reply) {
		for _, key := range reply.Texts() {
			found = append(found, strings.TrimPrefix(key, r.noticesKey("")))
		}
	})
	return found, err
}

package connstate

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// inShardsSlot runs a script on one key of the slot that holds the state of shards.
func (r *redisBackend) inShardsSlot(ctx context.Context, script *luarun.Script, name string, args ...any) (luarun.Reply, error) {
	reply := r.Call(ctx, script, []string{r.keys.Shards, r.keys.Shards + name}, args...)
	return reply, reply.Err()
}

// onShards runs an operation of lua/shards.lua.
func (r *redisBackend) onShards(ctx context.Context, operation string, args ...any) (luarun.Reply, error) {
	args = append([]any{operation, r.config.outageAfter().Microseconds()}, args...)
	return r.inShardsSlot(ctx, shardsScript, "clock", args...)
}

func (r *redisBackend) loadShard(ctx context.Context, shard string) (string, clock, error) {
	reply, err := r.onShards(ctx, "load", shard)
	record := reply.Text()
	return record, clock{now: reply.Duration(), uptime: reply.Duration()}, err
}

func (r *redisBackend) loadShards(ctx context.Context, shards []string) ([]string, time.Duration, error) {
	reply, err := r.onShards(ctx, "list", asArgs(shards)...)
	uptime := reply.Duration()
	return reply.Texts(), uptime, err
}

func asArgs(texts []string) []any {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = text
	}
	return args
}

func (r *redisBackend) swapShard(ctx context.Context, shard, old, record string, due time.Duration) (bool, error) {
	reply, err := r.onShards(ctx, "swap", shard, old, record, due.Microseconds())
	return reply.Text() == "swapped", err
}

func (r *redisBackend) dueShards(ctx context.Context, ahead time.Duration, limit int) ([]string, error) {
	reply, err := r.onShards(ctx, "due", ahead.Microseconds(), limit)
	return reply.Texts(), err
}

func (r *redisBackend) swapValue(ctx context.Context, name, old, value string, ttl time.Duration) (string, error) {
	reply := r.Call(ctx, swapScript, []string{r.keys.Root + name}, old, value, ttl.Milliseconds())
	return reply.Text(), reply.Err()
}

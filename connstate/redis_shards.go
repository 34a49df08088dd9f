package connstate

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// bucketsPerTrip keeps one round trip of a sweep or a census to a few milliseconds.
const bucketsPerTrip = 8

func (r *redisBackend) sweep(ctx context.Context, shard string, options sweepOptions) (result sweepResult, _ error) {
	chunk := func(base, cursor string) *luarun.Invocation {
		return &luarun.Invocation{Script: sweepScript, Keys: []string{base, base + "h:" + shard}, Args: []any{
			rand.Text(), shard, cursor, rosterChunk, options.renew, options.mission, options.cutoff.Microseconds(), options.timeout,
		}}
	}
	var queue []*luarun.Invocation
	for _, base := range r.keys.Players {
		queue = append(queue, chunk(base, "0"))
	}
	for len(queue) > 0 {
		trip := queue[:min(len(queue), bucketsPerTrip)]
		queue = queue[len(trip):]
		r.Run(ctx, trip...)
		for _, run := range trip {
			reply := run.Reply()
			cursor := reply.Text()
			result.cleared += reply.Int()
			if err := reply.Err(); err != nil {
				return result, err
			}
			for reply.Len() > 0 {
				subject := reply.Text()
				result.addRecall(subject, reply.Text())
			}
			if cursor != "0" {
				queue = append(queue, chunk(run.Keys[0], cursor))
			}
		}
	}
	return result, nil
}

func (r *redisBackend) holders(ctx context.Context) ([]string, error) {
	var shards []string
	runs := r.inEveryBucket(holdersScript, "shards")
	err := r.RunInChunks(ctx, runs, len(runs), func(reply *luarun.Reply) {
		shards = append(shards, reply.Texts()...)
	})
	slices.Sort(shards)
	return slices.Compact(shards), err
}

// inShardsSlot runs a script on one key of the slot that holds the state of shards.
func (r *redisBackend) inShardsSlot(ctx context.Context, script *luarun.Script, name string, args ...any) (luarun.Reply, error) {
	return r.do(ctx, &r.shardQueue, &step{script: script, key: r.keys.Shards + name, args: args})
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

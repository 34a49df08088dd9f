package connstate

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// bucketsPerTrip keeps a sweep's share of one round trip to a few milliseconds.
const bucketsPerTrip = 8

func (r *redisBackend) sweep(ctx context.Context, shard string, visit visit) (found swept, err error) {
	chunk := func(base, cursor string) *luarun.Invocation {
		return &luarun.Invocation{Script: sweepScript, Keys: []string{base, base + "h:" + shard}, Args: []any{
			rand.Text(), shard, cursor, rosterChunk, visit.renew, visit.mission, visit.cutoff.Microseconds(), visit.timeout,
		}}
	}
	var queue []*luarun.Invocation
	for _, base := range r.bases {
		queue = append(queue, chunk(base, "0"))
	}
	for len(queue) > 0 {
		trip := queue[:min(len(queue), bucketsPerTrip)]
		queue = queue[len(trip):]
		r.Run(ctx, trip...)
		for _, done := range trip {
			reply, err := done.Reply.StringSlice()
			if err != nil {
				return found, err
			}
			count, err := strconv.Atoi(reply[1])
			if err != nil {
				return found, err
			}
			found.cleared += count
			for stay := range slices.Chunk(reply[2:], 2) {
				found.addLocal(stay[0], stay[1])
			}
			if cursor := reply[0]; cursor != "0" {
				queue = append(queue, chunk(done.Keys[0], cursor))
			}
		}
	}
	return found, nil
}

func (r *redisBackend) holders(ctx context.Context) ([]string, error) {
	var invocations []*luarun.Invocation
	for _, base := range r.bases {
		invocations = append(invocations, &luarun.Invocation{Script: holdersScript, Keys: []string{base, base + "shards"}})
	}
	r.Run(ctx, invocations...)
	var shards []string
	for _, done := range invocations {
		found, err := done.Reply.StringSlice()
		if err != nil {
			return nil, err
		}
		shards = append(shards, found...)
	}
	slices.Sort(shards)
	return slices.Compact(shards), nil
}

// inShardsSlot runs a script on one key of the slot that holds what is known of shards.
func (r *redisBackend) inShardsSlot(ctx context.Context, script *luarun.Script, key string, args ...any) ([]string, error) {
	base := r.root + "{shards}:"
	reply, err := r.do(ctx, &r.shardQueue, &step{script: script, base: base, key: base + key, args: args})
	return texts(reply), err
}

func (r *redisBackend) onShards(ctx context.Context, operation string, args ...any) ([]string, error) {
	args = append([]any{operation, r.config.outageAfter().Microseconds()}, args...)
	return r.inShardsSlot(ctx, shardsScript, "clock", args...)
}

func (r *redisBackend) loadShard(ctx context.Context, shard string) (string, clock, error) {
	reply, err := r.onShards(ctx, "load", shard)
	if err != nil {
		return "", clock{}, err
	}
	now, nowErr := time.ParseDuration(reply[1] + "us")
	uptime, uptimeErr := time.ParseDuration(reply[2] + "us")
	return reply[0], clock{now, uptime}, errors.Join(nowErr, uptimeErr)
}

func (r *redisBackend) swapShard(ctx context.Context, shard, old, record string, due time.Duration) (bool, error) {
	reply, err := r.onShards(ctx, "swap", shard, old, record, due.Microseconds())
	return err == nil && reply[0] == "swapped", err
}

func (r *redisBackend) dueShards(ctx context.Context, ahead time.Duration, limit int) ([]string, error) {
	return r.onShards(ctx, "due", ahead.Microseconds(), limit)
}

func (r *redisBackend) swapNote(ctx context.Context, name, old, value string, life time.Duration) (string, error) {
	reply, err := r.Call(ctx, noteScript, []string{r.root + name}, old, value, life.Milliseconds())
	if err != nil {
		return "", err
	}
	return reply[0], nil
}

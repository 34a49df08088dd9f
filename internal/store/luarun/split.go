package luarun

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
)

// keysPerLookup bounds how long one script of [Runner.Lookup] keeps Redis from other work.
const keysPerLookup = 512

type shardedClient struct{ redis.UniversalClient }

// Sharded marks the client of a sharded Redis behind one endpoint. Like Redis Cluster, that
// runs a script only on keys of one slot, and its parts can lose data separately.
func Sharded(client redis.UniversalClient) redis.UniversalClient {
	return shardedClient{client}
}

// BySlot reports whether the keys of a script must be in one slot.
func (r *Runner) BySlot() bool {
	_, sharded := r.Client.(shardedClient)
	return sharded || r.Cluster() != nil
}

// KeyFunc returns the key of the item at an index, and the bucket that it is in.
type KeyFunc func(index int) (bucket int, key string)

// Split shares count items among as few runs of a script as it can. A single Redis takes
// all buckets in one run; a sharded one needs a run for each. A run's keys are a base, and
// then the keys of up to limit items, in their order.
func (r *Runner) Split(script *Script, bases *keyspace.Bases, count, limit int, keyOf KeyFunc) []*Invocation {
	bySlot := r.BySlot()
	var runs []*Invocation
	var filling [keyspace.Buckets]*Invocation
	for index := range count {
		bucket, key := keyOf(index)
		if !bySlot {
			bucket = 0
		}
		run := filling[bucket]
		if run == nil || len(run.Items) == limit {
			expected := count - index
			if bySlot {
				expected = 1 + expected/keyspace.Buckets
			}
			expected = min(expected, limit)
			run = &Invocation{Script: script, Keys: make([]string, 1, 1+expected), Items: make([]int, 0, expected)}
			run.Keys[0] = bases[bucket]
			filling[bucket] = run
			runs = append(runs, run)
		}
		run.Keys = append(run.Keys, key)
		run.Items = append(run.Items, index)
	}
	return runs
}

// Lookup asks a script about count keys in one round trip. The script must reply with one
// string for each key after the base.
func (r *Runner) Lookup(ctx context.Context, script *Script, bases *keyspace.Bases, count int, keyOf KeyFunc) ([]string, error) {
	runs := r.Split(script, bases, count, keysPerLookup, keyOf)
	r.Run(ctx, runs...)
	answers := make([]string, count)
	for _, run := range runs {
		reply := run.Reply()
		if err := reply.Err(); err != nil {
			return nil, err
		}
		if reply.Len() != len(run.Items) {
			return nil, fmt.Errorf("%d answers came for %d keys", reply.Len(), len(run.Items))
		}
		for _, index := range run.Items {
			answers[index] = reply.Text()
		}
	}
	return answers, nil
}

package connstate

import (
	"context"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// Census counts the identities that each shard holds. With more than 2,000 shards, it may
// miss some, or count too few for them.
func (s *Store) Census(ctx context.Context) (map[string]int, error) {
	return s.backend.census(ctx)
}

func (m *memory) census(context.Context) (map[string]int, error) {
	m.lock()
	defer m.mu.Unlock()
	counts := map[string]int{}
	for shard, roster := range m.rosters {
		// This includes those past their deadline, which are few: maintain soon clears them.
		counts[shard] = len(roster)
	}
	return counts, nil
}

func (r *redisBackend) census(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	runs := r.inEveryBucket(censusScript, "shards", maxListed+1)
	err := r.sweeps.RunInChunks(ctx, runs, bucketsPerTrip, func(reply *luarun.Reply) {
		for reply.Len() > 0 {
			shard := reply.Text()
			if count := reply.Int(); count > 0 {
				counts[shard] += count
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return counts, nil
}

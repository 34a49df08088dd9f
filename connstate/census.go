package connstate

import (
	"context"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// Census counts the identities that each shard holds. With more than 20,000 shards, it may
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
	const fewShards = 2000
	counts, cut, err := r.countRosters(ctx, fewShards, bucketsPerTrip)
	if cut {
		// Each bucket gets a round trip of its own, so that checks can run between them.
		counts, _, err = r.countRosters(ctx, maxListed+1, 1)
	}
	return counts, err
}

// countRosters counts for up to limit shards in each bucket. cut says that one may have more.
func (r *redisBackend) countRosters(ctx context.Context, limit, perTrip int) (counts map[string]int, cut bool, _ error) {
	counts = map[string]int{}
	runs := r.inEveryBucket(censusScript, "shards", limit)
	err := r.sweeps.RunInChunks(ctx, runs, perTrip, func(reply *luarun.Reply) {
		cut = cut || reply.Len() == 2*limit
		for reply.Len() > 0 {
			shard := reply.Text()
			if count := reply.Int(); count > 0 {
				counts[shard] += count
			}
		}
	})
	if err != nil {
		return nil, false, err
	}
	return counts, cut, nil
}

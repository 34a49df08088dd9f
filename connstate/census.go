package connstate

import (
	"context"
	"slices"
	"strconv"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// Census counts the identities that each shard holds. Of more than 2,000 shards, it
// may miss some or count them short.
func (s *Store) Census(ctx context.Context) (map[string]int, error) {
	return s.backend.census(ctx)
}

func (m *memory) census(context.Context) (map[string]int, error) {
	m.lock()
	defer m.mu.Unlock()
	counts := map[string]int{}
	for shard, roster := range m.rosters {
		// Those past their deadline are rare, and maintain soon finds them.
		counts[shard] = len(roster)
	}
	return counts, nil
}

func (r *redisBackend) census(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	for bases := range slices.Chunk(r.bases[:], bucketsPerTrip) {
		var trip []*luarun.Invocation
		for _, base := range bases {
			trip = append(trip, &luarun.Invocation{Script: censusScript, Keys: []string{base, base + "shards"}, Args: []any{maxListed + 1}})
		}
		r.Run(ctx, trip...)
		for _, done := range trip {
			reply, err := done.Reply.StringSlice()
			for ; err == nil && len(reply) > 0; reply = reply[2:] {
				var held int
				if held, err = strconv.Atoi(reply[1]); held > 0 {
					counts[reply[0]] += held
				}
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return counts, nil
}

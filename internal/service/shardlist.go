package service

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/shardwarden/shardwarden/api"
)

const maxListedShards = 2000

// ListShards lists the shards that heartbeat or hold players.
func (s *Service) ListShards(ctx context.Context, _ *api.ListShardsRequest) (*api.ListShardsResponse, error) {
	if err := s.admit(); err != nil {
		return nil, err
	}
	beating, beatingErr := s.Store.Shards(ctx)
	held, heldErr := s.Store.Census(ctx)
	if err := cmp.Or(beatingErr, heldErr); err != nil {
		return nil, s.storeError("inspect", err)
	}
	byName := map[string]*api.ShardInfo{}
	for name, players := range held {
		byName[name] = &api.ShardInfo{Shard: name, State: "no_heartbeat", Players: count32(players)}
	}
	for _, shard := range beating {
		info := &api.ShardInfo{Shard: shard.Name, State: "alive", Players: count32(held[shard.Name]), Mission: shard.Mission, SilentMs: shard.Silent.Milliseconds()}
		if byName[shard.Name] = info; shard.TimedOut {
			info.State = "timed_out"
		} else if shard.Overdue {
			info.State = "overdue"
		}
	}
	shards := slices.SortedFunc(maps.Values(byName), func(a, b *api.ShardInfo) int { return cmp.Compare(a.GetShard(), b.GetShard()) })
	return &api.ListShardsResponse{Shards: shards[:min(len(shards), maxListedShards)], Truncated: len(shards) > maxListedShards || len(beating) == maxListedShards}, nil
}

package insight

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
)

const (
	defaultShards = 2000
	// MaxShards is the most that ListShards lists, and that [connstate.Store.Shards] does.
	MaxShards = 20_000
)

// ListShards lists the shards that send heartbeats or hold players.
func (s *Service) ListShards(ctx context.Context, request *api.ListShardsRequest) (*api.ListShardsResponse, error) {
	reporting, reportingErr := s.config.Store.Shards(ctx)
	players, playersErr := s.config.Store.Census(ctx)
	if err := cmp.Or(reportingErr, playersErr); err != nil {
		return nil, s.config.Failures.StoreError("inspect", err)
	}
	byName := map[string]*api.ShardInfo{}
	for name, count := range players {
		byName[name] = &api.ShardInfo{Shard: name, State: "no_heartbeat", Players: service.Int32(count)}
	}
	for _, shard := range reporting {
		info := &api.ShardInfo{Shard: shard.Name, State: "alive", Players: service.Int32(players[shard.Name]), Mission: shard.Mission, SilentMs: shard.Silent.Milliseconds()}
		byName[shard.Name] = info
		if shard.TimedOut {
			info.State = "timed_out"
		} else if shard.Overdue {
			info.State = "overdue"
		}
	}
	shards := slices.SortedFunc(maps.Values(byName), func(a, b *api.ShardInfo) int { return cmp.Compare(a.GetShard(), b.GetShard()) })
	limit := defaultShards
	if request.GetAll() {
		limit = MaxShards
	}
	truncated := len(shards) > limit || len(reporting) == MaxShards
	return &api.ListShardsResponse{Shards: shards[:min(len(shards), limit)], Truncated: truncated}, nil
}

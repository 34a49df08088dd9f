package client

import (
	"context"
	"crypto/rand"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
)

// FinishMission disconnects every player that this shard holds, as at the end of a match, and
// returns how many there were. The client then goes on in a new mission.
//
// The stays of joined players end as by [Player.Leave] when it begins, even if it then fails.
// A player who joins while it runs arrives in the new mission.
func (c *Client) FinishMission(ctx context.Context) (cleared int, err error) {
	bounded, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	cleared, err = c.finishMission(bounded)
	if err != nil {
		return 0, failover.WithContextError(ctx, api.AsError(err))
	}
	return cleared, nil
}

func (c *Client) finishMission(ctx context.Context) (cleared int, _ error) {
	s := &c.session
	if err := s.missionLock.Acquire(ctx, missionLockWeight); err != nil {
		return 0, api.Errorf(api.CodeUnavailable, "time ran out while connects were under way")
	}
	defer s.missionLock.Release(missionLockWeight)

	s.mu.Lock()
	s.finishing = true
	mission := s.mission
	logouts, unanswered := c.endAllStays(false)
	s.mu.Unlock()
	defer s.endFinishing()

	// The finish would clear a player whose transfer has not reached the store yet.
	if err := waitForDisconnects(ctx, unanswered); err != nil {
		return 0, err
	}
	request := &api.FinishMissionRequest{Shard: c.config.Shard, Mission: mission}
	reply, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.FinishMission, request)
	if err != nil {
		return 0, err
	}
	for _, d := range logouts {
		if d.outcome == Cleared {
			cleared++
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.mission = rand.Text()
	clear(s.connected)
	s.missionChanged.Notify()
	return cleared + int(reply.GetCleared()), nil
}

// endFinishing sends the connects of the players who joined during the finish.
func (s *session) endFinishing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finishing = false
	for _, p := range s.joined {
		p.unpark()
	}
}

package client

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

// lastHandOverWait is how long [Client.Close] waits for its disconnects.
const lastHandOverWait = 2 * time.Second

// FinishMission clears every player that this shard holds, as a disconnect does,
// and returns how many. The client then goes on in a new mission.
//
// Once it has begun, the stays of joined players end as by [Player.Leave], even if it
// then fails. A player who joins while it runs arrives in the new mission.
func (c *Client) FinishMission(ctx context.Context) (cleared int, err error) {
	bounded, cancel := context.WithTimeout(ctx, c.config.Timeout)
	defer cancel()
	cleared, err = c.finishMission(bounded)
	if err != nil {
		return 0, withCause(ctx, api.AsError(err))
	}
	return cleared, nil
}

func (c *Client) finishMission(ctx context.Context) (cleared int, _ error) {
	s := &c.session
	if s.gate.Acquire(ctx, wholeGate) != nil {
		return 0, api.Errorf(api.CodeUnavailable, "time ran out while connects were under way")
	}
	defer s.gate.Release(wholeGate)

	s.mu.Lock()
	s.finishing = true
	mission := s.mission
	logouts, all := c.endAll(false)
	s.mu.Unlock()
	defer c.afterFinish()

	// The finish would clear a player whose transfer has not reached the store yet.
	if err := awaitDepartures(ctx, all); err != nil {
		return 0, err
	}
	reply, err := unary(ctx, c, api.ShardwardenClient.FinishMission, &api.FinishMissionRequest{Shard: c.config.Shard, Mission: mission})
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
	s.renamed.raise()
	return cleared + int(reply.GetCleared()), nil
}

// afterFinish sends the connects of those who joined in the meantime.
func (c *Client) afterFinish() {
	s := &c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finishing = false
	for _, p := range s.joined {
		p.unpark()
	}
}

// endAll ends every local stay. It returns their disconnects, and all that are
// unanswered. It needs the session's lock.
func (c *Client) endAll(transfer bool) (own, all []*departure) {
	s := &c.session
	for _, p := range s.joined {
		own = append(own, c.depart(p, transfer))
	}
	clear(s.recalled)
	for _, departures := range s.departures {
		all = append(all, departures...)
	}
	return own, all
}

// handOverAll is for Close. It also gives take-backs a moment to leave.
func (c *Client) handOverAll() {
	s := &c.session
	s.mu.Lock()
	s.closed = true
	_, all := c.endAll(true)
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(c.life, lastHandOverWait)
	defer cancel()
	if awaitDepartures(ctx, all) != nil && c.life.Err() == nil {
		c.log.Warn("closing before the cluster has taken all disconnects", "shard", c.config.Shard)
	}
	ctx, cancel = context.WithTimeout(ctx, lastReportWait)
	defer cancel()
	for c.takeBacks.unanswered.Load() > 0 && pause(ctx, firstPause) { //nolint:revive // the condition is the work
	}
}

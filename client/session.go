package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// maxStays bounds the players that are connected again after a timeout.
	maxStays      = 1 << 18
	resumesAtOnce = 16
)

// A session is the shard's current mission and the players connected in it.
type session struct {
	mu      sync.Mutex
	mission string
	stays   map[string]string // connections by identity

	// ending keeps a connect from landing in a mission that is being finished.
	ending sync.RWMutex

	// Only beat uses these. A heartbeat keeps its id until it has been seen
	// through, so that "expired" is heard again after a failure.
	beating sync.Mutex
	beatID  string
	problem string
}

func (s *session) init(mission string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mission, s.stays = mission, map[string]string{}
}

// rename keeps the stays: some may have begun after the old mission was finished.
func (s *session) rename(mission string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mission = mission
}

func (s *session) current() (mission string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mission
}

// begin comes before the connect: messages that were held arrive before its reply.
func (s *session) begin(stay Stay) (undo func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	previous, known := s.stays[stay.Identity]
	if known || len(s.stays) < maxStays {
		s.stays[stay.Identity] = stay.Connection
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case s.stays[stay.Identity] != stay.Connection:
		case known:
			s.stays[stay.Identity] = previous
		default:
			delete(s.stays, stay.Identity)
		}
	}
}

func (s *session) find(identity string) (_ Stay, here bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	connection, here := s.stays[identity]
	return Stay{identity, connection}, here
}

// end forgets a stay, but not a later one of the same player.
func (s *session) end(stay Stay) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stays[stay.Identity] == stay.Connection {
		delete(s.stays, stay.Identity)
	}
}

// left returns the stay with its connection, if that was left out and is known.
func (s *session) left(stay Stay) Stay {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stay.Connection = cmp.Or(stay.Connection, s.stays[stay.Identity]); stay.Connection == s.stays[stay.Identity] {
		delete(s.stays, stay.Identity)
	}
	return stay
}

func (s *session) snapshot() (mission string, stays map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.mission, maps.Clone(s.stays)
}

// FinishMission clears every player that this shard holds, as a disconnect does,
// and returns how many. The client then goes on in a new mission.
func (c *Client) FinishMission(ctx context.Context) (cleared int, err error) {
	c.session.beating.Lock()
	defer c.session.beating.Unlock()
	c.session.ending.Lock()
	defer c.session.ending.Unlock()
	reply, err := unary(ctx, c, api.ShardwardenClient.FinishMission, &api.FinishMissionRequest{Shard: c.config.Shard, Mission: c.session.current()})
	if err == nil {
		c.session.init(rand.Text())
	}
	return int(reply.GetCleared()), err
}

func (c *Client) keepBeating() {
	for pause(c.life, c.config.HeartbeatInterval) {
		c.beat(c.life)
	}
}

func (c *Client) beat(ctx context.Context) {
	s := &c.session
	s.beating.Lock()
	defer s.beating.Unlock()
	if s.beatID == "" {
		s.beatID = c.newID()
	}
	reply, err := unary(ctx, c, api.ShardwardenClient.Heartbeat, &api.HeartbeatRequest{Shard: c.config.Shard, Mission: s.current(), RequestId: s.beatID})
	if reply.GetOutcome() == "expired" {
		c.log.Warn("the cluster had timed this shard out; connecting its players again", "shard", c.config.Shard)
		err = c.resume(ctx)
	}
	var problem string
	switch {
	case err != nil:
		problem = "heartbeats are failing"
	case reply.GetSuperseded():
		problem = "another run of this shard has taken over; do two shards share its name?"
	case Outcome(reply.GetOutcome()) == Stale:
		problem = "this shard's mission was finished from elsewhere; going on in a new one"
		s.rename(rand.Text())
	}
	if err == nil {
		s.beatID = ""
	}
	if problem != "" && problem != s.problem && c.life.Err() == nil {
		c.log.Warn(problem, "shard", c.config.Shard, "error", err)
	}
	s.problem = problem
}

// resume restores every stay, except of players who are elsewhere by now.
func (c *Client) resume(ctx context.Context) error {
	mission, stays := c.session.snapshot()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(resumesAtOnce)
	for identity, connection := range stays {
		group.Go(func() error {
			reply, err := unary(ctx, c, api.ShardwardenClient.Connect, &api.ConnectRequest{
				Shard: c.config.Shard, Identity: identity, Connection: connection, Mission: mission, Resume: true,
			})
			if Outcome(reply.GetOutcome()) == Stale {
				c.session.end(Stay{identity, connection})
			}
			return err
		})
	}
	return group.Wait()
}

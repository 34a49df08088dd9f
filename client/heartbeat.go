package client

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// expired is the outcome of a heartbeat after which the players must be connected again.
	expired       = "expired"
	resumesAtOnce = 16
)

// A heartbeat is what the shard and the cluster tell each other about being alive:
// in heartbeats at first, and in syncs from the first Join on.
type heartbeat struct {
	// Only one goroutine at a time uses these. After "expired", both stay as they are
	// until the players are connected again, so that it is heard again after a failure.
	requestID  string
	checkpoint string
	problem    problemLog

	// beforeJoin ends with the first Join.
	beforeJoin   context.Context //nolint:containedctx // a part of the client's lifetime
	switchToSync context.CancelFunc
	// current ends when another run has taken over the shard's name, and only then.
	current   context.Context //nolint:containedctx // as above
	supersede context.CancelFunc
	told      sync.Once
}

func (h *heartbeat) init(life context.Context) {
	h.beforeJoin, h.switchToSync = context.WithCancel(life)
	h.current, h.supersede = context.WithCancel(context.WithoutCancel(life))
}

func errSuperseded() *api.Error {
	return api.Errorf(api.CodeSuperseded, "another run of this shard has taken over; do two shards share its name?")
}

// Superseded returns a channel that closes when another run has taken over the shard's
// name, as in a restart that overlaps. The program should then stop: its messages go to
// the other run, and it hears no recalls, so that its local verdicts are Degraded.
func (c *Client) Superseded() <-chan struct{} {
	return c.heartbeat.current.Done()
}

func (c *Client) isSuperseded() bool {
	return c.heartbeat.current.Err() != nil
}

// heardSuperseded does nothing if it was this client that moved on from mission.
func (c *Client) heardSuperseded(mission string) {
	if !c.session.isRunning(mission) {
		return
	}
	c.degraded.Store(true)
	c.heartbeat.told.Do(func() {
		text := errSuperseded().GetMessage()
		c.log.Warn(text, "shard", c.config.Shard)
		c.notify(Notice{Kind: NoticeSuperseded, Text: text})
		c.heartbeat.supersede()
	})
}

// heardStale acts on the news that mission is over.
func (c *Client) heardStale(mission string, superseded bool) {
	if superseded {
		c.heardSuperseded(mission)
	} else if c.session.replace(mission) {
		c.log.Warn("this shard's mission was finished from elsewhere; going on in a new one", "shard", c.config.Shard)
	}
}

// stayAlive heartbeats until a player joins, and then syncs until the client closes. A
// run that is superseded falls silent: a store that has lost its data would take it for
// the newer one.
func (c *Client) stayAlive() {
	beforeJoin := c.heartbeat.beforeJoin
	for c.config.HeartbeatInterval > 0 && pause(beforeJoin, c.config.HeartbeatInterval) && !c.isSuperseded() {
		c.beat(beforeJoin)
	}
	<-beforeJoin.Done()
	if c.life.Err() == nil {
		c.tasks.Go(c.keepWritingBehind)
		c.keepSyncing()
	}
}

func (c *Client) beat(ctx context.Context) {
	h := &c.heartbeat
	if h.requestID == "" {
		h.requestID = c.newID()
	}
	mission := c.session.current()
	reply, err := unary(ctx, c, api.ShardwardenClient.Heartbeat, &api.HeartbeatRequest{
		Shard: c.config.Shard, Mission: mission, RequestId: h.requestID, Checkpoint: h.checkpoint,
	})
	switch reply.GetOutcome() {
	case expired:
		c.resumeJoined()
		err = c.resumeConnected(ctx)
	case string(Stale):
		c.heardStale(mission, reply.GetSuperseded())
	}
	if err == nil {
		h.advance(reply.GetCheckpoint())
		h.problem.isNew("")
	} else if ctx.Err() == nil && h.problem.isNew("heartbeat") {
		c.log.Warn("heartbeats are failing", "shard", c.config.Shard, "error", err)
	}
}

// advance follows a reply that has been acted on.
func (h *heartbeat) advance(checkpoint string) {
	h.requestID = ""
	if checkpoint != "" {
		h.checkpoint = checkpoint
	}
}

// resumeJoined begins to connect every joined player again, and returns them.
func (c *Client) resumeJoined() []*Player {
	c.log.Warn("the cluster has timed this shard out or lost its data; connecting the players again", "shard", c.config.Shard)
	s := &c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.joined {
		p.mu.Lock()
		p.resume()
		p.mu.Unlock()
	}
	return slices.Collect(maps.Values(s.joined))
}

// resumeConnected restores the other stays, except of players who are elsewhere by now.
func (c *Client) resumeConnected(ctx context.Context) error {
	s := &c.session
	s.mu.Lock()
	identities := slices.Collect(maps.Keys(s.connected))
	s.mu.Unlock()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(resumesAtOnce)
	for _, identity := range identities {
		group.Go(func() error { return c.resumeOne(ctx, identity) })
	}
	return group.Wait()
}

func (c *Client) resumeOne(ctx context.Context, identity string) error {
	s := &c.session
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.exit()
	s.mu.Lock()
	stay, here := s.connected[identity]
	mission := s.mission
	s.mu.Unlock()
	if !here {
		return nil
	}
	reply, err := retry(ctx, c, c.config.NodeTimeout, func(ctx context.Context, node *link) (*api.ConnectResponse, error) {
		return node.Connect(ctx, &api.ConnectRequest{
			Shard: c.config.Shard, Identity: identity, Connection: stay.connection, Mission: mission,
			Resume: true, AgeMs: roundUpMS(time.Since(stay.since)),
		})
	})
	if Outcome(reply.GetOutcome()) == Stale {
		s.end(Stay{identity, stay.connection})
	}
	return err
}

package client

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/client/internal/retry"
)

const (
	// outcomeExpired answers a heartbeat or a sync if the cluster has timed the shard out or
	// has lost data. The shard must then connect its players again.
	outcomeExpired = "expired"
	// maxParallelResumes is for connected players. Joined players are resumed in batches.
	maxParallelResumes = 16
)

// heartbeat is the state by which the shard shows the cluster that it is alive. It sends
// heartbeats at first, and syncs from the first Join on: see syncLoop.
type heartbeat struct {
	// Only one goroutine at a time uses these. After "expired", both stay as they are until
	// the players are connected again. If that fails, the next reply says "expired" again.
	requestID  string
	checkpoint string
	problem    retry.Problem

	// active ends when the client closes or is superseded. A superseded run must fall silent:
	// a store that has lost its data would take it for the newer run.
	active     context.Context //nolint:containedctx // a part of the client's lifetime
	deactivate context.CancelFunc
	// beforeJoin also ends with the first Join.
	beforeJoin   context.Context //nolint:containedctx // as above
	switchToSync context.CancelFunc

	superseded     chan struct{}
	supersededOnce sync.Once
}

func (h *heartbeat) init(life context.Context) {
	h.active, h.deactivate = context.WithCancel(life)
	h.beforeJoin, h.switchToSync = context.WithCancel(h.active)
	h.superseded = make(chan struct{})
}

func errSuperseded() *api.Error {
	return api.Errorf(api.CodeSuperseded, "another run of this shard has taken over; do two shards share its name?")
}

// Superseded returns a channel that closes when another process has taken over the shard's
// name, as when a restart overlaps with the old run. The program should then stop. Its messages
// go to the other run, and it no longer learns of players who move, so its local verdicts are
// Degraded.
func (c *Client) Superseded() <-chan struct{} {
	return c.heartbeat.superseded
}

func (c *Client) isSuperseded() bool {
	select {
	case <-c.heartbeat.superseded:
		return true
	default:
		return false
	}
}

// handleSuperseded does nothing if it was this client that moved on from mission.
func (c *Client) handleSuperseded(mission string) {
	if !c.session.isRunning(mission) {
		return
	}
	c.degraded.Store(true)
	c.heartbeat.supersededOnce.Do(func() {
		text := errSuperseded().GetMessage()
		c.warn(text)
		c.notify(Notice{Kind: NoticeSuperseded, Text: text})
		close(c.heartbeat.superseded)
		c.heartbeat.deactivate()
	})
}

// handleStale acts on the news that mission is over.
func (c *Client) handleStale(mission string, superseded bool) {
	if superseded {
		c.handleSuperseded(mission)
		return
	}
	replaced := c.session.replaceMission(mission)
	if replaced {
		c.warn("this shard's mission was finished from elsewhere; going on in a new one")
	}
}

// runHeartbeat sends heartbeats until a player joins, and then syncs.
func (c *Client) runHeartbeat() {
	beforeJoin := c.heartbeat.beforeJoin
	for c.config.HeartbeatInterval > 0 && async.Sleep(beforeJoin, c.config.HeartbeatInterval) {
		c.sendHeartbeat(beforeJoin)
	}
	<-beforeJoin.Done()
	c.runSyncLoop()
}

func (c *Client) sendHeartbeat(ctx context.Context) {
	h := &c.heartbeat
	if h.requestID == "" {
		h.requestID = c.ids.Next()
	}
	mission := c.session.currentMission()
	reply, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.Heartbeat, &api.HeartbeatRequest{
		Shard: c.config.Shard, Mission: mission, RequestId: h.requestID, Checkpoint: h.checkpoint,
	})
	switch reply.GetOutcome() {
	case outcomeExpired:
		c.resumeJoined()
		err = c.resumeConnected(ctx)
	case string(Stale):
		c.handleStale(mission, reply.GetSuperseded())
	}
	if err == nil {
		h.advance(reply.GetCheckpoint())
		h.problem.Clear()
	} else if ctx.Err() == nil && h.problem.IsNew("heartbeat") {
		c.warn("heartbeats are failing", "error", err)
	}
}

// advance moves on to the next request, once a reply has been acted on.
func (h *heartbeat) advance(checkpoint string) {
	h.requestID = ""
	if checkpoint != "" {
		h.checkpoint = checkpoint
	}
}

// resumeJoined begins to connect every joined player again, and returns them.
func (c *Client) resumeJoined() []*Player {
	c.warn("the cluster has timed this shard out or lost its data; connecting the players again")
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

// resumeConnected connects the other players again, except those who are elsewhere by now.
func (c *Client) resumeConnected(ctx context.Context) error {
	s := &c.session
	s.mu.Lock()
	identities := slices.Collect(maps.Keys(s.connected))
	s.mu.Unlock()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelResumes)
	for _, identity := range identities {
		group.Go(func() error { return c.resumeOne(ctx, identity) })
	}
	return group.Wait()
}

func (c *Client) resumeOne(ctx context.Context, identity string) error {
	s := &c.session
	if err := s.holdMission(ctx); err != nil {
		return err
	}
	defer s.releaseMission()
	s.mu.Lock()
	stay, here := s.connected[identity]
	mission := s.mission
	s.mu.Unlock()
	if !here {
		return nil
	}
	// The request is built for each attempt, so that its age is right.
	reply, err := failover.Retry(ctx, c.nodes, c.nodes.Timeouts(), func(ctx context.Context, link *failover.Link) (*api.ConnectResponse, error) {
		return link.Connect(ctx, &api.ConnectRequest{
			Shard: c.config.Shard, Identity: identity, Connection: stay.connection, Mission: mission,
			Resume: true, AgeMs: roundUpMS(time.Since(stay.since)),
		})
	})
	if Outcome(reply.GetOutcome()) == Stale {
		s.removeConnected(Stay{identity, stay.connection})
	}
	return err
}

package client

import (
	"cmp"
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

const (
	maxSyncWait     = 8 * time.Second
	defaultSyncWait = 5 * time.Second
	// unwaitedSyncPause spaces syncs that the node answers at once, as it does while the
	// players are being connected again.
	unwaitedSyncPause = 50 * time.Millisecond
)

// A syncLoop keeps one sync open at all times. It is the shard's heartbeat, and brings
// recalls and lifts.
type syncLoop struct {
	*Client
	wait   time.Duration
	cursor string

	// outage sets degraded, outageAfter after a reply was due or a sync failed.
	outage   *time.Timer
	outageAt time.Time
	// failures counts those since the last reply.
	failures int
	problem  problemLog

	// resumed is not nil while the players are being connected again, and gets the
	// result. resumedAt is the checkpoint to go on with afterwards.
	resumed   chan error
	resumedAt string
}

func (c *Client) keepSyncing() {
	l := &syncLoop{Client: c, cursor: "0", wait: min(c.config.HeartbeatInterval, maxSyncWait), outageAt: time.Now().Add(outageAfter)}
	if l.wait < 0 {
		l.wait = defaultSyncWait
	}
	l.outage = time.AfterFunc(outageAfter, func() { c.degraded.Store(true) })
	defer l.outage.Stop()
	for c.life.Err() == nil && !c.isSuperseded() {
		node, err := c.nodes.pick(c.life)
		if err == nil {
			err = l.follow(node)
		}
		if err != nil && c.life.Err() == nil {
			l.failed(node, api.AsError(err))
		}
	}
}

// failed paces the next try. node may be nil.
func (l *syncLoop) failed(node *link, err *api.Error) {
	l.failures++
	if soon := time.Now().Add(outageAfter); soon.Before(l.outageAt) {
		l.setOutage(soon)
	}
	lasting := !err.Temporary() || time.Now().After(l.outageAt)
	if lasting && l.problem.isNew(err.GetCode()) {
		l.log.Warn("syncs are failing, so local verdicts are degraded", "shard", l.config.Shard, "error", err)
	}
	if !err.Temporary() {
		// A node of an older version still takes heartbeats, which keep the shard's players.
		l.beat(l.life)
		pause(l.life, min(slowPause, l.wait))
		return
	}
	if node != nil {
		l.nodes.leave(node)
	}
	pause(l.life, min(firstPause<<min(l.failures-1, 8), maxPause))
}

func (l *syncLoop) setOutage(at time.Time) {
	l.outageAt = at
	l.outage.Reset(time.Until(at))
}

// follow syncs through one node until that fails. It returns nil if the mission has
// changed, or the run is superseded.
func (l *syncLoop) follow(node *link) error {
	ctx, cancel := context.WithCancel(node.ctx)
	defer cancel()
	// A node that has frozen keeps its connection open.
	silent := time.AfterFunc(l.config.NodeTimeout, cancel)
	defer silent.Stop()
	stream, err := node.SyncStream(ctx)
	if err != nil {
		return err
	}
	// The first sync does not wait, so that the end of an outage is known at once.
	for wait := time.Duration(0); !l.isSuperseded(); wait = l.wait {
		silent.Reset(wait + l.config.NodeTimeout)
		request := l.request(wait)
		reply, err := l.exchange(stream, request)
		if reply == nil {
			return err
		}
		silent.Stop()
		if !pause(ctx, l.heard(request.GetMission(), reply)) {
			return ctx.Err()
		}
	}
	return nil
}

func (l *syncLoop) request(wait time.Duration) *api.SyncRequest {
	h := &l.heartbeat
	select {
	case err := <-l.resumed:
		l.resumed = nil
		if err == nil {
			h.advance(l.resumedAt)
		}
	default:
	}
	if h.requestID == "" {
		h.requestID = l.newID()
	}
	return &api.SyncRequest{
		Mission: l.session.current(), RequestId: h.requestID, Checkpoint: h.checkpoint, Cursor: l.cursor,
		WaitMs: int32(roundUpMS(wait)), //nolint:gosec // at most maxSyncWait
	}
}

// exchange returns neither a reply nor an error if the mission changes first.
func (l *syncLoop) exchange(stream api.Shardwarden_SyncStreamClient, request *api.SyncRequest) (*api.SyncResponse, error) {
	type answer struct {
		reply *api.SyncStreamResponse
		err   error
	}
	answered := make(chan answer, 1)
	go func() { // ends with the stream
		_ = stream.Send(&api.SyncStreamRequest{Shard: l.config.Shard, Sync: request}) // Recv gives the cause
		reply, err := stream.Recv()
		answered <- answer{reply, err}
	}()
	select {
	case got := <-answered:
		if got.err != nil {
			return nil, got.err
		}
		return cmp.Or(got.reply.GetSync(), &api.SyncResponse{}), nil
	case <-l.session.renamed:
		return nil, nil //nolint:nilnil // as the comment says
	}
}

// heard acts on a reply, and returns the pause before the next sync.
func (l *syncLoop) heard(mission string, reply *api.SyncResponse) time.Duration {
	l.failures = 0
	l.problem.isNew("")
	if reply.GetSuperseded() {
		l.heardSuperseded(mission)
		return unwaitedSyncPause
	}
	l.setOutage(time.Now().Add(l.wait + outageAfter))

	// Lifts come first, so that a resume does not bring back what they take.
	for _, lift := range reply.GetLifts() {
		l.heardLift(lift)
	}
	var next time.Duration
	switch reply.GetOutcome() {
	case expired:
		l.beginResume(reply.GetCheckpoint())
		next = unwaitedSyncPause
	case string(Stale):
		l.heardStale(mission, false)
		next = firstPause
	default:
		if l.resumed == nil {
			l.heartbeat.advance(reply.GetCheckpoint())
		}
	}
	for _, recall := range reply.GetRecalls() {
		l.heardRecall(recall)
	}
	l.cursor = cmp.Or(reply.GetCursor(), l.cursor)
	l.degraded.Store(l.isSuperseded()) // only now, when the recalls that an outage held up are applied
	return next
}

// beginResume connects all players again in the background, so that recalls still arrive.
func (l *syncLoop) beginResume(checkpoint string) {
	if l.resumed != nil {
		return
	}
	resumed := make(chan error, 1)
	l.resumed = resumed
	l.resumedAt = checkpoint
	players := l.resumeJoined()
	l.tasks.Go(func() {
		err := l.resumeConnected(l.life)
		for _, p := range players {
			for p.isResuming() && pause(l.life, firstPause) { //nolint:revive // the condition is the work
			}
		}
		resumed <- err
	})
}

// isResuming is false for a stay whose first connect is unanswered: it has nothing to lose yet.
func (p *Player) isResuming() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.joining != nil && p.isAnswered()
}

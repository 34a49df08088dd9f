package client

import (
	"cmp"
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/client/internal/retry"
	"github.com/shardwarden/shardwarden/internal/shared/bounds"
)

// syncSpacing separates syncs that the node answers without waiting, as it does while the
// players are being connected again.
const syncSpacing = 50 * time.Millisecond

// A syncLoop keeps one sync open at all times. A sync is a long poll that counts as the shard's
// heartbeat, and brings recalls and lifts. One goroutine uses a syncLoop.
type syncLoop struct {
	*Client
	// wait is how long the node may hold a sync that has no news.
	wait   time.Duration
	cursor string

	// outageTimer sets degraded at outageAt, which is outageAfter after a reply was due or
	// a sync failed.
	outageTimer *time.Timer
	outageAt    time.Time
	backoff     retry.Backoff
	problem     retry.Problem

	// resumed is set while the players are being connected again, and gets the result.
	// resumedCheckpoint is the checkpoint to go on with afterwards.
	resumed           chan error
	resumedCheckpoint string
}

// runSyncLoop returns when the client closes or is superseded.
func (c *Client) runSyncLoop() {
	l := &syncLoop{
		Client:      c,
		cursor:      "0",
		wait:        min(c.config.HeartbeatInterval, bounds.MaxWaitMS*time.Millisecond),
		outageAt:    time.Now().Add(outageAfter),
		outageTimer: time.AfterFunc(outageAfter, func() { c.degraded.Store(true) }),
	}
	defer l.outageTimer.Stop()
	if l.wait < 0 {
		l.wait = defaultHeartbeatInterval
	}
	c.nodes.KeepStream(c.heartbeat.active, &l.backoff, l.follow, l.handleFailure)
}

func (l *syncLoop) handleFailure(err *api.Error) {
	if soon := time.Now().Add(outageAfter); soon.Before(l.outageAt) {
		l.setOutageAt(soon)
	}
	lasting := !err.Temporary() || time.Now().After(l.outageAt)
	if lasting && l.problem.IsNew(err.GetCode()) {
		l.warn("syncs are failing, so local verdicts are degraded", "error", err)
	}
	if !err.Temporary() {
		// A node of an older version knows no syncs. Heartbeats still keep the shard's players.
		l.sendHeartbeat(l.life)
		async.Sleep(l.life, retry.Jitter(min(retry.SlowDelay, l.wait)))
		l.backoff.Reset() // that sleep was the delay
	}
}

func (l *syncLoop) setOutageAt(at time.Time) {
	l.outageAt = at
	l.outageTimer.Reset(time.Until(at))
}

// follow syncs through one node until that fails. It returns nil if the mission has changed,
// or if the run is superseded.
func (l *syncLoop) follow(link *failover.Link) error {
	ctx, cancel := context.WithCancel(link.Context())
	defer cancel()
	// A node that has frozen keeps its connection open.
	watchdog := time.AfterFunc(l.config.NodeTimeout, cancel)
	defer watchdog.Stop()
	stream, err := link.SyncStream(ctx)
	if err != nil {
		return err
	}
	// The first sync does not wait, so that the end of an outage is known at once.
	var wait time.Duration
	for !l.isSuperseded() {
		watchdog.Reset(wait + l.config.NodeTimeout)
		request := l.nextRequest(wait)
		reply, err := l.exchange(stream, request)
		if reply == nil {
			return err
		}
		watchdog.Stop()
		delay := l.handleReply(request.GetMission(), reply)
		if !async.Sleep(ctx, delay) {
			return ctx.Err()
		}
		wait = l.wait
	}
	return nil
}

func (l *syncLoop) nextRequest(wait time.Duration) *api.SyncRequest {
	h := &l.heartbeat
	select {
	case err := <-l.resumed:
		l.resumed = nil
		if err == nil {
			h.advance(l.resumedCheckpoint)
		}
	default:
	}
	if h.requestID == "" {
		h.requestID = l.ids.Next()
	}
	return &api.SyncRequest{
		Mission: l.session.currentMission(), RequestId: h.requestID, Checkpoint: h.checkpoint, Cursor: l.cursor,
		WaitMs: int32(roundUpMS(wait)), //nolint:gosec // at most bounds.MaxWaitMS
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
		_ = stream.Send(&api.SyncStreamRequest{Shard: l.config.Shard, Sync: request}) // if it fails, Recv returns the cause
		reply, err := stream.Recv()
		answered <- answer{reply, err}
	}()
	select {
	case got := <-answered:
		if got.err != nil {
			return nil, got.err
		}
		return cmp.Or(got.reply.GetSync(), &api.SyncResponse{}), nil
	case <-l.session.missionChanged:
		return nil, nil //nolint:nilnil // as the comment says
	}
}

// handleReply returns the delay before the next sync.
func (l *syncLoop) handleReply(mission string, reply *api.SyncResponse) (delay time.Duration) {
	l.backoff.Reset()
	l.problem.Clear()
	if reply.GetSuperseded() {
		l.handleSuperseded(mission)
		return syncSpacing
	}
	l.setOutageAt(time.Now().Add(l.wait + outageAfter))

	// Lifts come first, so that a resume does not bring back what they drop.
	for _, lift := range reply.GetLifts() {
		l.handleLift(lift)
	}
	switch reply.GetOutcome() {
	case outcomeExpired:
		l.startResume(reply.GetCheckpoint())
		delay = syncSpacing
	case string(Stale):
		l.handleStale(mission, false)
		delay = retry.MinDelay
	default:
		if l.resumed == nil {
			l.heartbeat.advance(reply.GetCheckpoint())
		}
	}
	for _, recall := range reply.GetRecalls() {
		l.handleRecall(recall)
	}
	l.cursor = cmp.Or(reply.GetCursor(), l.cursor)
	// An outage ends only here, after the recalls that it held up have been applied.
	l.degraded.Store(l.isSuperseded())
	return delay
}

// startResume connects all players again. It does so in the background, so that recalls
// still arrive meanwhile.
func (l *syncLoop) startResume(checkpoint string) {
	if l.resumed != nil {
		return
	}
	resumed := make(chan error, 1)
	l.resumed = resumed
	l.resumedCheckpoint = checkpoint
	players := l.resumeJoined()
	l.tasks.Go(func() {
		err := l.resumeConnected(l.life)
		for _, p := range players {
			async.Poll(l.life, retry.MinDelay, func() bool { return !p.isResuming() })
		}
		resumed <- err
	})
}

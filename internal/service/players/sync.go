package players

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/shared/bounds"
)

// Sync is the heartbeat of a shard with local stays. It takes what they have opened and
// decided, and waits for recalls and lifts.
func (s *Service) Sync(ctx context.Context, request *api.SyncRequest) (*api.SyncResponse, error) {
	return s.SyncUntil(ctx, request, nil)
}

// SyncUntil is [Service.Sync] whose wait also ends when interrupt is closed.
func (s *Service) SyncUntil(ctx context.Context, request *api.SyncRequest, interrupt <-chan struct{}) (*api.SyncResponse, error) {
	query, err := s.parseSync(request)
	if err == nil {
		err = s.requireLocalFormat(ctx)
	}
	if err != nil {
		return nil, err
	}
	failures, err := s.applyWrites(ctx, request)
	if err != nil {
		s.keepAliveIfFull(ctx, request)
		return nil, err
	}
	beat, err := s.Heartbeat(ctx, &api.HeartbeatRequest{
		Shard: request.GetShard(), Mission: request.GetMission(), RequestId: request.GetRequestId(), Checkpoint: request.GetCheckpoint(),
	})
	if err != nil {
		return nil, err
	}
	reply := &api.SyncResponse{Outcome: beat.GetOutcome(), Superseded: beat.GetSuperseded(), Checkpoint: beat.GetCheckpoint(), Cursor: request.GetCursor()}
	reply.Failures = failures
	if !reply.GetSuperseded() {
		// The shard sends no heartbeat while it waits, so the wait must stay well below the shard timeout.
		wait := min(time.Duration(request.GetWaitMs())*time.Millisecond, s.config.Store.ShardTimeout()/4)
		if reply.GetOutcome() != string(connstate.Alive) {
			wait = 0
		}
		if reply.GetOutcome() == string(connstate.Expired) {
			query.Cursor = 0 // cursors are times, and the Redis that has taken over may have an earlier clock
		}
		err = s.awaitNotices(ctx, syncWait{query, request.GetMission(), wait, interrupt}, reply)
	}
	reply.Revision = s.config.Cluster.State().Registry.Revision()
	return reply, err
}

// parseSync validates a request, and returns what it asks of the shard's notices.
func (s *Service) parseSync(request *api.SyncRequest) (connstate.NoticeQuery, error) {
	query := connstate.NoticeQuery{Shard: request.GetShard(), Once: request.GetCursor() == ""}
	err := cmp.Or(
		service.Required("shard", query.Shard),
		service.UpTo("wait_ms", request.GetWaitMs(), bounds.MaxWaitMS),
		service.MaxEntries("opened", len(request.GetOpened()), bounds.MaxBatchItems),
		requireSameShard("report", request.GetReport().GetShard(), query.Shard),
	)
	if err != nil {
		return query, err
	}
	query.Cursor, err = strconv.ParseInt(cmp.Or(request.GetCursor(), "0"), 10, 64)
	if err != nil {
		return query, api.Errorf(api.CodeInvalidArgument, "cursor %.64q is not one that a reply gave", request.GetCursor())
	}
	return query, nil
}

// applyWrites carries out all that a sync brings, and returns the items that are invalid. Those
// must not cost the shard its heartbeat. Any other failure is an error, so that it is retried.
func (s *Service) applyWrites(ctx context.Context, request *api.SyncRequest) ([]*api.BatchFailure, error) {
	failures := s.runItems(s.openedItems(ctx, request.GetShard(), request.GetOpened()))
	if report := request.GetReport(); report != nil {
		report.Shard = request.GetShard()
		reply, err := s.config.ReportVerdicts(ctx, report)
		if err != nil {
			return nil, err
		}
		failures = append(failures, reply.GetFailures()...)
	}
	for _, failure := range failures {
		if cause := failure.GetError(); cause.Temporary() {
			return nil, api.Errorf(cause.GetCode(), "opened[%d]: %s", failure.GetIndex(), cause.GetMessage())
		}
	}
	return failures, nil
}

// keepAliveIfFull keeps a shard from timing out because a full store refuses what its syncs bring.
func (s *Service) keepAliveIfFull(ctx context.Context, request *api.SyncRequest) {
	if s.storeFull.Load() {
		beat := connstate.Heartbeat{Shard: request.GetShard(), Mission: request.GetMission(), Checkpoint: request.GetCheckpoint()}
		_ = s.config.Store.KeepAlive(context.WithoutCancel(ctx), beat) // the sync fails either way
	}
}

type syncWait struct {
	query     connstate.NoticeQuery
	mission   string
	length    time.Duration
	interrupt <-chan struct{}
}

// awaitNotices puts new notices into reply as soon as there are any. If the wait ends
// first, it repeats the recalls that are still open.
func (s *Service) awaitNotices(ctx context.Context, wait syncWait, reply *api.SyncResponse) error {
	waiter := s.config.Events.NewWaiter(noticesOf(wait.query.Shard))
	defer waiter.Close()
	poll := s.syncs.Add(wait.query.Shard)
	defer poll.Close()
	timeout := time.After(wait.length)

	query := wait.query
	query.Repeat = wait.length == 0
	woken := wait.length > 0
	for {
		notices, cursor, err := s.config.Store.Notices(ctx, query)
		// The mission may have ended since the heartbeat. A finish during the wait sends a wake-up.
		state := connstate.Alive
		if err == nil && wait.mission != "" && (woken || len(notices) > 0) {
			state, err = s.config.Store.MissionState(ctx, query.Shard, wait.mission)
		}
		if err != nil {
			return s.config.Failures.StoreError("sync", err)
		}
		if state != connstate.Alive {
			reply.Outcome = string(connstate.Stale)
		}
		if state == connstate.Superseded {
			// This run would answer the next run's recalls without their intervals.
			reply.Superseded = true
			return nil
		}
		if len(notices) > 0 || query.Repeat || state != connstate.Alive {
			putNotices(reply, notices, cursor)
			return nil
		}

		woken = false
		select {
		case <-waiter.Woken():
			woken = true
		case <-poll.Woken():
		case <-timeout:
			query.Repeat = true
		case <-wait.interrupt:
			query.Repeat = true
		case <-s.config.Lifecycle.Draining():
			return s.config.Lifecycle.Ready()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func putNotices(reply *api.SyncResponse, notices []connstate.Notice, cursor int64) {
	reply.Cursor = strconv.FormatInt(cursor, 10)
	for _, notice := range notices {
		if notice.Lift == 0 {
			reply.Recalls = append(reply.Recalls, &api.Recall{Identity: notice.Identity, Connection: notice.Connection, Finished: notice.Finished})
		} else {
			reply.Lifts = append(reply.Lifts, liftToWire(notice))
		}
	}
}

package service

import (
	"context"
	"math"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/connstate"
)

// roundsPerCount spaces the counting of shards, which reads the record of each.
const roundsPerCount = 10

// FinishMission clears the identities of one shard, or of all.
func (s *Service) FinishMission(ctx context.Context, request *api.FinishMissionRequest) (*api.FinishMissionResponse, error) {
	shard, mission, all := request.GetShard(), request.GetMission(), request.GetAll()
	if err := s.admit(field{"shard", shard, !all}, optional("mission", mission)); err != nil {
		return nil, err
	}
	if all && (shard != "" || mission != "") {
		return nil, api.Errorf(api.CodeInvalidArgument, "all finishes every shard's mission, so it cannot come with shard or mission")
	}
	finish := connstate.Finish{Cause: connstate.Requested}
	var err error
	if all {
		finish.Cleared, err = s.Store.FinishAll(detach(ctx))
	} else {
		finish, err = s.Store.FinishMission(detach(ctx), shard, mission)
	}
	if err != nil {
		return nil, s.storeError("finish", err)
	}
	s.announceFinishes(finish)
	return &api.FinishMissionResponse{Cleared: count32(finish.Cleared)}, nil
}

func count32(count int) int32 {
	return int32(min(count, math.MaxInt32)) //nolint:gosec // capped
}

func (s *Service) announceFinishes(finishes ...connstate.Finish) {
	for _, finish := range finishes {
		s.Metrics.MissionsFinished.WithLabelValues(string(finish.Cause)).Inc()
		s.Logger.Info("mission finished", "shard", finish.Shard, "mission", finish.Mission, "cause", finish.Cause, "cleared", finish.Cleared)
		if finish.Shard != "" {
			s.wake(noticesOf(finish.Shard))
		}
		s.announce(bus.Event{
			Kind: bus.MissionFinish, Shard: finish.Shard, Mission: finish.Mission, All: finish.Shard == "",
			Cleared: count32(finish.Cleared), Cause: string(finish.Cause),
		})
	}
}

// Heartbeat notes that a shard is alive.
func (s *Service) Heartbeat(ctx context.Context, request *api.HeartbeatRequest) (*api.HeartbeatResponse, error) {
	beat := connstate.Heartbeat{
		Shard: request.GetShard(), Mission: request.GetMission(), RequestID: request.GetRequestId(), Checkpoint: request.GetCheckpoint(),
	}
	err := s.admit(need("shard", beat.Shard), optional("mission", beat.Mission), optional("request_id", beat.RequestID), optional("checkpoint", beat.Checkpoint))
	if err != nil {
		return nil, err
	}
	answer, err := s.Store.CheckIn(detach(ctx), beat)
	s.announceFinishes(answer.Finished...)
	if err != nil {
		return nil, s.storeError("heartbeat", err)
	}
	s.relay.Attend(ctx, beat.Shard)
	reply := &api.HeartbeatResponse{Outcome: string(answer.Outcome), Checkpoint: answer.Checkpoint, Revision: s.Cluster.State().Registry.Revision()}
	if answer.Outcome == connstate.Superseded {
		reply.Outcome, reply.Superseded = string(connstate.Stale), true
	}
	return reply, nil
}

// checkStillRuns fails if another run has taken over the shard's name. A request that
// names no mission passes.
func (s *Service) checkStillRuns(ctx context.Context, shard, mission string) error {
	if mission == "" {
		return nil
	}
	state, err := s.Store.MissionState(ctx, shard, mission)
	if err != nil {
		return s.storeError("heartbeat", err)
	}
	if state == connstate.Superseded {
		return api.Errorf(api.CodeSuperseded, "another run of shard %q has taken over; do two shards share its name?", shard)
	}
	return nil
}

// Tend times out silent shards until ctx ends. Every open node runs it.
func (s *Service) Tend(ctx context.Context) {
	ticker := time.NewTicker(s.Store.TendInterval())
	defer ticker.Stop()
	for round := 0; ; round++ {
		finishes, err := s.Store.Tend(ctx)
		if err == nil && round%roundsPerCount == 0 {
			_, err = s.listSilentShards(ctx)
		}
		s.announceFinishes(finishes...)
		switch wasUp := s.storeUp.Swap(err == nil); {
		case ctx.Err() != nil:
			return
		case err != nil && wasUp:
			s.Logger.Error("the store is down: calls with an interval cannot be judged", "because", err)
		case err == nil && !wasUp:
			s.Logger.Info("the store is back")
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// listSilentShards also brings the counts of shards up to date.
func (s *Service) listSilentShards(ctx context.Context) (silent []*api.SilentShard, _ error) {
	shards, err := s.Store.Shards(ctx)
	if err != nil {
		return nil, err
	}
	for _, shard := range shards {
		if shard.Overdue || shard.TimedOut {
			silent = append(silent, &api.SilentShard{Shard: shard.Name, SilentSeconds: count32(int(shard.Silent.Seconds())), TimedOut: shard.TimedOut})
		}
	}
	s.liveShards.Store(int64(len(shards) - len(silent)))
	s.silentShards.Store(int64(len(silent)))
	return silent, nil
}

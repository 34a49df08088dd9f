package connstate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"
)

// renewEvery is how often a heartbeat postpones the expiry of its players.
const renewEvery = time.Hour

// Heartbeat says that a shard is alive.
type Heartbeat struct {
	Shard, Mission string
	// RequestID, if set, makes a repeated request get Expired again.
	RequestID string
	// Checkpoint is that of the shard's last [CheckIn], if it keeps one. With it, a store
	// that has lost data since answers Expired.
	Checkpoint string
}

// CheckIn is the answer to a [Heartbeat].
type CheckIn struct {
	// Outcome is Alive, Stale, Superseded or Expired.
	Outcome    Outcome
	Checkpoint string
	// Finished lists the missions that the heartbeat finished, even if there is an error.
	Finished []Finish
}

// A heartbeatResult is what a heartbeat found, and what is left to do about it.
type heartbeatResult struct {
	// outcome is empty if jobs must run before the heartbeat can be answered.
	outcome Outcome
	jobs    []job
	renew   bool
}

// Heartbeat is [Store.CheckIn] for a shard that keeps no checkpoint.
func (s *Store) Heartbeat(ctx context.Context, request Heartbeat) (Outcome, []Finish, error) {
	answer, err := s.CheckIn(ctx, request)
	return answer.Outcome, answer.Finished, err
}

// CheckIn records that a shard is alive.
func (s *Store) CheckIn(ctx context.Context, request Heartbeat) (CheckIn, error) {
	request.RequestID = cmp.Or(request.RequestID, rand.Text())
	last, err := parseCheckpoint(request.Checkpoint)
	if err != nil {
		return CheckIn{}, err
	}
	epoch, err := s.backend.epoch(ctx)
	if err != nil {
		return CheckIn{}, err
	}
	epoch = cmp.Or(epoch, last.epoch)
	answer := CheckIn{Checkpoint: request.Checkpoint}
	for range maxJobs {
		var result heartbeatResult
		var next checkpoint
		err := s.updateShard(ctx, request.Shard, func(record *shardRecord, now clock) {
			result = record.recordHeartbeat(request, now, last.showsLoss(epoch, record))
			next = checkpoint{epoch, record.LastBeat}
		})
		if err != nil {
			return answer, err
		}
		done, err := s.runJobs(ctx, request.Shard, result.jobs)
		answer.Finished = append(answer.Finished, done...)
		if err == nil && result.renew {
			// Expired is reported only once, so an error here must not replace it. The next heartbeat renews.
			_ = s.renew(ctx, request.Shard)
		}
		if result.outcome == Alive || result.outcome == Expired {
			answer.Checkpoint = next.String()
		}
		if err != nil || result.outcome != "" {
			answer.Outcome = result.outcome
			return answer, err
		}
	}
	return answer, errors.New("the shard keeps timing out")
}

// KeepAlive postpones the timeout of a shard whose heartbeat cannot be answered. It changes
// nothing else, so the next heartbeat still gets any news.
func (s *Store) KeepAlive(ctx context.Context, request Heartbeat) error {
	last, err := parseCheckpoint(request.Checkpoint)
	if err != nil {
		return err
	}
	return s.updateShard(ctx, request.Shard, func(record *shardRecord, now clock) {
		if record.Beating && record.stateOf(request.Mission) == Alive && record.LastBeat >= last.lastBeat {
			record.LastBeat = now.uptime
		}
	})
}

// MissionState returns what a heartbeat with this mission would get: Alive, Stale or
// Superseded. It does not count as a heartbeat.
func (s *Store) MissionState(ctx context.Context, shard, mission string) (Outcome, error) {
	record, _, _, err := s.readShard(ctx, shard)
	return record.stateOf(mission), err
}

func (r *shardRecord) stateOf(mission string) Outcome {
	_, over := r.finished(mission)
	switch {
	case !over:
		return Alive
	case r.Mission != "":
		return Superseded
	default:
		return Stale
	}
}

// recordHeartbeat updates the record. With lostData the outcome is Expired, as after a timeout.
func (r *shardRecord) recordHeartbeat(request Heartbeat, now clock, lostData bool) heartbeatResult {
	if state := r.stateOf(request.Mission); state != Alive {
		return heartbeatResult{outcome: state}
	}
	// A shard that gets Expired connects its players again, so the clearing must be over by then.
	if i := slices.IndexFunc(r.Jobs, func(j job) bool { return j.Cause == TimedOut }); i >= 0 {
		return heartbeatResult{jobs: []job{r.Jobs[i]}}
	}
	result := heartbeatResult{outcome: Alive}
	if lostData || r.TimedOut || r.ReportedTo == request.RequestID {
		result.outcome = Expired
		r.TimedOut = false
		r.ReportedTo = request.RequestID
	}
	if request.Mission != "" && r.Mission != "" && request.Mission != r.Mission {
		r.rememberFinished(r.Mission, now.now)
		if r.Beating {
			work := job{ID: rand.Text(), Mission: r.Mission, Cause: NewMission, Cutoff: now.now, LeasedAt: now.uptime}
			r.addJob(work)
			result.jobs = []job{work}
		}
	}
	r.Mission = cmp.Or(request.Mission, r.Mission)
	r.Beating = true
	r.LastBeat = now.uptime
	r.ListedUntil = 0
	result.renew = r.RenewedAt == 0 || now.now-r.RenewedAt >= renewEvery
	return result
}

func (s *Store) renew(ctx context.Context, shard string) error {
	if _, err := s.backend.sweep(ctx, shard, sweepOptions{renew: true}); err != nil {
		return err
	}
	return s.updateShard(ctx, shard, func(record *shardRecord, now clock) { record.RenewedAt = now.now })
}

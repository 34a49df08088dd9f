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
	// RequestID, if set, makes a repeat hear Expired again.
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
	// Finished lists the missions that the heartbeat finished, also beside an error.
	Finished []Finish
}

// A beat is what a heartbeat found, and what is left to do about it.
type beat struct {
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

// CheckIn notes that a shard is alive.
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
		var found beat
		var next checkpoint
		err := s.updateShard(ctx, request.Shard, func(record *shardRecord, now clock) {
			found = record.hear(request, now, last.showsLoss(epoch, record))
			next = checkpoint{epoch, record.HeardAt}
		})
		if err != nil {
			return answer, err
		}
		done, err := s.runAll(ctx, request.Shard, found.jobs)
		answer.Finished = append(answer.Finished, done...)
		if err == nil && found.renew {
			// A failure must not cost the shard its one Expired. The next beat renews.
			_ = s.renew(ctx, request.Shard)
		}
		if found.outcome == Alive || found.outcome == Expired {
			answer.Checkpoint = next.String()
		}
		if err != nil || found.outcome != "" {
			answer.Outcome = found.outcome
			return answer, err
		}
	}
	return answer, errors.New("the shard keeps timing out")
}

// MissionState says what a heartbeat would hear of its mission: Alive, Stale or Superseded.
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

// hear notes a heartbeat. lostData makes it hear Expired, as a timeout does.
func (r *shardRecord) hear(request Heartbeat, now clock, lostData bool) beat {
	if state := r.stateOf(request.Mission); state != Alive {
		return beat{outcome: state}
	}
	// A shard that hears Expired connects its players again, so the clearing
	// must be over by then.
	if i := slices.IndexFunc(r.Jobs, func(j job) bool { return j.Cause == TimedOut }); i >= 0 {
		return beat{jobs: []job{r.Jobs[i]}}
	}
	found := beat{outcome: Alive}
	if lostData || r.TimedOut || r.ToldTo == request.RequestID {
		found.outcome, r.TimedOut, r.ToldTo = Expired, false, request.RequestID
	}
	if request.Mission != "" && r.Mission != "" && request.Mission != r.Mission {
		r.rememberFinished(r.Mission, now.now)
		if r.Beating {
			work := job{ID: rand.Text(), Mission: r.Mission, Cause: NewMission, Cutoff: now.now, LeasedAt: now.uptime}
			r.addJob(work)
			found.jobs = []job{work}
		}
	}
	r.Mission, r.Beating, r.HeardAt, r.ListedUntil = cmp.Or(request.Mission, r.Mission), true, now.uptime, 0
	found.renew = r.RenewedAt == 0 || now.now-r.RenewedAt >= renewEvery
	return found
}

func (s *Store) renew(ctx context.Context, shard string) error {
	if _, err := s.backend.sweep(ctx, shard, visit{renew: true}); err != nil {
		return err
	}
	return s.updateShard(ctx, shard, func(record *shardRecord, now clock) { record.RenewedAt = now.now })
}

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
}

// A beat is what a heartbeat found, and what is left to do about it.
type beat struct {
	// outcome is empty if jobs must run before the heartbeat can be answered.
	outcome Outcome
	jobs    []job
	renew   bool
}

// Heartbeat returns Alive, Stale, Superseded or Expired, and any missions that it
// finished, also beside an error.
func (s *Store) Heartbeat(ctx context.Context, request Heartbeat) (Outcome, []Finish, error) {
	request.RequestID = cmp.Or(request.RequestID, rand.Text())
	var finished []Finish
	for range maxJobs {
		var found beat
		err := s.updateShard(ctx, request.Shard, func(record *shardRecord, now clock) { found = record.hear(request, now) })
		if err != nil {
			return "", finished, err
		}
		done, err := s.runAll(ctx, request.Shard, found.jobs)
		finished = append(finished, done...)
		if err == nil && found.renew {
			// A failure must not cost the shard its one Expired. The next beat renews.
			_ = s.renew(ctx, request.Shard)
		}
		if err != nil || found.outcome != "" {
			return found.outcome, finished, err
		}
	}
	return "", finished, errors.New("the shard keeps timing out")
}

func (r *shardRecord) hear(request Heartbeat, now clock) beat {
	if _, over := r.finished(request.Mission); over && r.Mission != "" {
		return beat{outcome: Superseded}
	} else if over {
		return beat{outcome: Stale}
	}
	// A shard that hears Expired connects its players again, so the clearing
	// must be over by then.
	if i := slices.IndexFunc(r.Jobs, func(j job) bool { return j.Cause == TimedOut }); i >= 0 {
		return beat{jobs: []job{r.Jobs[i]}}
	}
	found := beat{outcome: Alive}
	if r.TimedOut || r.ToldTo == request.RequestID {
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

package connstate

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"strings"
	"time"
)

// Cause says why a mission finished.
type Cause string

// The causes.
const (
	Requested  Cause = "request"
	NewMission Cause = "new_mission"
	TimedOut   Cause = "timeout"
)

// Finish reports a finished mission.
type Finish struct {
	Shard, Mission string
	Cause          Cause
	Cleared        int
}

const noCutoff = time.Duration(math.MaxInt64)

// A visit says what a sweep does to the identities that a shard holds.
type visit struct {
	// renew touches each instead of clearing any.
	renew   bool
	mission string
	cutoff  time.Duration
	// timeout leaves connections free to be made again.
	timeout bool
}

// swept is what a sweep cleared.
type swept struct {
	cleared int
	// local has a recall for each local stay among them.
	local []Notice
}

func (s *swept) addLocal(subject, connection string) {
	_, identity, _ := strings.Cut(subject, ":")
	s.local = append(s.local, Notice{Identity: identity, Connection: connection, Finished: true})
}

// clearShard sweeps a shard. If it is asked to, it recalls the local stays that it
// cleared: their shard is still running, and would go on deciding for them.
func (s *Store) clearShard(ctx context.Context, shard string, whom visit, recall bool) (cleared int, _ error) {
	done, sweepErr := s.backend.sweep(ctx, shard, whom)
	if !recall {
		return done.cleared, sweepErr
	}
	_, notifyErr := s.notify(ctx, shard, done.local...)
	return done.cleared, cmp.Or(sweepErr, notifyErr)
}

// covers reports whether the visit clears an identity that has been with its
// holder since the given time. lua/sweep.lua has the same rule.
func (v visit) covers(mission string, since time.Duration) bool {
	if v.mission == "" || mission == "" {
		return since <= v.cutoff
	}
	return mission == v.mission
}

// FinishMission clears the identities that shard holds. If mission is named,
// those connected in another are spared; those with none count as part of the
// mission that the shard was running when they arrived.
func (s *Store) FinishMission(ctx context.Context, shard, mission string) (Finish, error) {
	work := job{ID: rand.Text(), Mission: mission, Cause: Requested}
	var current bool
	err := s.updateShard(ctx, shard, func(record *shardRecord, now clock) {
		cutoff, repeated := record.finished(mission)
		runsAnother := record.Beating && record.Mission != "" && mission != "" && record.Mission != mission
		if current = !repeated && !runsAnother; current {
			cutoff = now.now
			// A mission that was only timed out may yet resume, unless it is meant.
			if mission == "" {
				record.rememberFinished(record.Mission, cutoff)
			}
			record.Mission, record.Beating, record.RenewedAt = "", false, 0
		}
		record.rememberFinished(mission, cutoff)
		work.Cutoff, work.LeasedAt = cutoff, now.uptime
		record.addJob(work)
	})
	if err != nil {
		return Finish{}, err
	}
	if current {
		// Everyone there now is meant, whatever another Redis master's clock says.
		work.Cutoff = noCutoff
	}
	return s.run(ctx, shard, work)
}

// FinishAll clears the identities of every shard. Their heartbeats go on.
func (s *Store) FinishAll(ctx context.Context) (cleared int, err error) {
	shards, err := s.backend.holders(ctx)
	if err != nil {
		return 0, err
	}
	for _, shard := range shards {
		count, err := s.clearShard(ctx, shard, visit{cutoff: noCutoff}, true)
		if cleared += count; err != nil {
			return cleared, err
		}
	}
	return cleared, nil
}

func (s *Store) run(ctx context.Context, shard string, work job) (Finish, error) {
	whom := visit{mission: work.Mission, cutoff: work.Cutoff}
	if work.Cause == TimedOut {
		// A dead shard has no players, whichever mission they were connected in.
		whom = visit{cutoff: work.Cutoff, timeout: true}
	}
	cleared, err := s.clearShard(ctx, shard, whom, work.Cause == Requested)
	if err == nil {
		err = s.updateShard(ctx, shard, func(record *shardRecord, _ clock) { record.dropJob(work.ID) })
	}
	return Finish{Shard: shard, Mission: work.Mission, Cause: work.Cause, Cleared: cleared}, err
}

// runAll returns the finishes that it completed, also beside an error.
func (s *Store) runAll(ctx context.Context, shard string, jobs []job) ([]Finish, error) {
	var done []Finish
	for _, work := range jobs {
		finish, err := s.run(ctx, shard, work)
		if err != nil {
			return done, err
		}
		done = append(done, finish)
	}
	return done, nil
}

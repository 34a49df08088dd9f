package connstate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	maxFinished = 64
	maxJobs     = 16
	// jobLease is how long a node may work on a finish before another takes over.
	jobLease = 10 * time.Second
	// swapTries is far more than the few writers of one shard's record need.
	swapTries = 64
)

// A shardRecord is what is known of one shard. It is stored as JSON and changed
// by compare-and-swap, so its rules exist once for both backends.
type shardRecord struct {
	Mission string `json:"mission,omitempty"`
	// Beating is set from a heartbeat until a finish or a timeout.
	Beating   bool          `json:"beating,omitempty"`
	LastBeat  time.Duration `json:"heard_at,omitempty"` // uptime
	RenewedAt time.Duration `json:"renewed_at,omitempty"`
	// TimedOut is set until a heartbeat is answered with Expired. ReportedTo is its request id.
	TimedOut   bool   `json:"timed_out,omitempty"`
	ReportedTo string `json:"told_to,omitempty"`
	// ListedUntil keeps a shard that was timed out among [Store.Shards].
	ListedUntil time.Duration     `json:"listed_until,omitempty"` // uptime
	Finished    []finishedMission `json:"finished,omitempty"`
	Jobs        []job             `json:"jobs,omitempty"`
	// FinishedAt is the latest cutoff of any job. Nodes of format 1 drop it.
	FinishedAt time.Duration `json:"finished_at,omitempty"`
}

type finishedMission struct {
	Mission string        `json:"mission"`
	Cutoff  time.Duration `json:"cutoff"`
}

// A job is a mission finish in progress. It is recorded first, so that another node can
// complete it after a crash.
type job struct {
	ID      string `json:"id"`
	Mission string `json:"mission,omitempty"`
	Cause   Cause  `json:"cause"`
	// Identities without a mission are kept if they arrived after Cutoff.
	Cutoff   time.Duration `json:"cutoff"`
	LeasedAt time.Duration `json:"leased_at"` // uptime
}

func (r *shardRecord) finished(mission string) (cutoff time.Duration, ok bool) {
	i := slices.IndexFunc(r.Finished, func(f finishedMission) bool { return f.Mission == mission })
	if i < 0 {
		return 0, false
	}
	return r.Finished[i].Cutoff, true
}

func (r *shardRecord) rememberFinished(mission string, cutoff time.Duration) {
	if _, known := r.finished(mission); mission != "" && !known {
		r.Finished = append(r.Finished, finishedMission{mission, cutoff})
		r.Finished = r.Finished[max(0, len(r.Finished)-maxFinished):]
	}
}

func (r *shardRecord) dropJob(id string) {
	r.Jobs = slices.DeleteFunc(r.Jobs, func(j job) bool { return j.ID == id })
}

// addJob makes room by dropping the oldest job, whose identities then expire
// by themselves if its node does not complete it.
func (r *shardRecord) addJob(next job) {
	r.FinishedAt = max(r.FinishedAt, next.Cutoff)
	r.dropJob(next.ID)
	r.Jobs = append(r.Jobs, next)
	r.Jobs = r.Jobs[max(0, len(r.Jobs)-maxJobs):]
}

// due returns the uptime at which the record next needs attention, or 0 for never.
func (r *shardRecord) due(timeout time.Duration) time.Duration {
	var times []time.Duration
	if r.Beating {
		times = append(times, r.LastBeat+timeout)
	} else if r.ListedUntil != 0 {
		times = append(times, r.ListedUntil)
	}
	for _, job := range r.Jobs {
		times = append(times, job.LeasedAt+jobLease)
	}
	if len(times) == 0 {
		return 0
	}
	return slices.Min(times)
}

// LastFinish returns when a mission of the shard was last finished, for any cause, or 0 if none
// was. It is on the clock of [Location.Since], and is recorded before any player is cleared.
func (s *Store) LastFinish(ctx context.Context, shard string) (time.Duration, error) {
	record, _, _, err := s.readShard(ctx, shard)
	for _, finished := range record.Finished {
		record.FinishedAt = max(record.FinishedAt, finished.Cutoff)
	}
	return record.FinishedAt, err
}

func (s *Store) readShard(ctx context.Context, shard string) (record shardRecord, stored string, now clock, err error) {
	stored, now, err = s.backend.loadShard(ctx, shard)
	if err == nil {
		record, err = decodeShard(shard, stored)
	}
	return record, stored, now, err
}

func decodeShard(shard, stored string) (record shardRecord, _ error) {
	if stored == "" {
		return record, nil
	}
	if err := json.Unmarshal([]byte(stored), &record); err != nil {
		return record, fmt.Errorf("the record of shard %q is damaged: %w", shard, err)
	}
	return record, nil
}

// updateShard applies change to a shard's record, again if another writer was faster.
func (s *Store) updateShard(ctx context.Context, shard string, change func(*shardRecord, clock)) error {
	for range swapTries {
		record, old, now, err := s.readShard(ctx, shard)
		if err != nil {
			return err
		}
		change(&record, now)
		encoded, err := json.Marshal(record)
		if err != nil {
			return err
		}
		swapped, err := s.backend.swapShard(ctx, shard, old, string(encoded), record.due(s.config.ShardTimeout))
		if err != nil || swapped {
			return err
		}
	}
	return errors.New("too many requests about this shard at once")
}

package connstate

import (
	"context"
	"crypto/rand"
	"time"
)

const (
	shardsPerTend = 64
	maxListed     = 2000
	listTimedOut  = time.Hour
)

// TendInterval is how often to call [Store.Tend].
func (s *Store) TendInterval() time.Duration {
	return s.config.tendInterval()
}

// Tend finishes the missions of silent shards, and those that a crashed node
// left half done. It returns what it finished, also beside an error.
//
// Every node that can serve shards calls it. A long gap between calls is taken
// for an outage, and does not count against any shard.
func (s *Store) Tend(ctx context.Context) ([]Finish, error) {
	s.backend.maintain(ctx)
	shards, err := s.backend.dueShards(ctx, 0, shardsPerTend)
	if err != nil {
		return nil, err
	}
	var finished []Finish
	for _, shard := range shards {
		var jobs []job
		err := s.updateShard(ctx, shard, func(record *shardRecord, now clock) {
			jobs = record.takeOverdue(now, s.config.ShardTimeout)
		})
		if err != nil {
			return finished, err
		}
		done, err := s.runAll(ctx, shard, jobs)
		if finished = append(finished, done...); err != nil {
			return finished, err
		}
	}
	return finished, nil
}

func (r *shardRecord) takeOverdue(now clock, timeout time.Duration) (jobs []job) {
	for i := range r.Jobs {
		if now.uptime >= r.Jobs[i].LeasedAt+jobLease {
			r.Jobs[i].LeasedAt = now.uptime
			jobs = append(jobs, r.Jobs[i])
		}
	}
	if now.uptime >= r.ListedUntil {
		r.ListedUntil = 0
	}
	if r.Beating && now.uptime >= r.HeardAt+timeout {
		r.Beating, r.TimedOut, r.RenewedAt, r.ListedUntil = false, true, 0, now.uptime+listTimedOut
		work := job{ID: rand.Text(), Mission: r.Mission, Cause: TimedOut, Cutoff: now.now, LeasedAt: now.uptime}
		r.addJob(work)
		jobs = append(jobs, work)
	}
	return jobs
}

// Shard is a shard that sends heartbeats, or was timed out in the last hour.
type Shard struct {
	Name string
	// Silent is the time since its last heartbeat, without outages.
	Silent time.Duration
	// Overdue says that a third of the shard timeout has passed in silence.
	Overdue  bool
	TimedOut bool
	// Mission is that of its last heartbeat.
	Mission string
}

// Shards lists up to 2,000 shards, those nearest to their timeout first.
func (s *Store) Shards(ctx context.Context) ([]Shard, error) {
	names, err := s.backend.dueShards(ctx, s.config.ShardTimeout+listTimedOut, maxListed)
	if err != nil {
		return nil, err
	}
	var shards []Shard
	for _, name := range names {
		record, _, now, err := s.readShard(ctx, name)
		if err != nil {
			return nil, err
		}
		if silent := now.uptime - record.HeardAt; record.Beating || record.TimedOut {
			shards = append(shards, Shard{name, silent, silent >= s.config.ShardTimeout/3, record.TimedOut, record.Mission})
		}
	}
	return shards, nil
}

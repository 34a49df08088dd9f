package connstate

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	shardsPerTend = 64
	// shardsAtOnce is how many of them share their round trips.
	shardsAtOnce = 16
	maxListed    = 20_000
	// timedOutListing is how long a shard is still listed after it timed out.
	timedOutListing = time.Hour
)

// TendInterval is how often to call [Store.Tend].
func (s *Store) TendInterval() time.Duration {
	return s.config.tendInterval()
}

// Tend finishes the missions of silent shards, and those that a crashed node left half
// done. It returns what it finished, even with an error.
//
// Every node that can serve shards must call it every [Store.TendInterval]. A long gap
// between calls counts as an outage of the cluster, not as silence of any shard.
func (s *Store) Tend(ctx context.Context) ([]Finish, error) {
	s.backend.maintain(ctx)
	shards, err := s.backend.dueShards(ctx, 0, shardsPerTend)
	if err != nil {
		return nil, err
	}
	finished := make([][]Finish, len(shards))
	var tending errgroup.Group
	tending.SetLimit(shardsAtOnce)
	for i, shard := range shards {
		tending.Go(func() (err error) {
			finished[i], err = s.tendShard(ctx, shard)
			return err
		})
	}
	err = tending.Wait()
	return slices.Concat(finished...), err
}

func (s *Store) tendShard(ctx context.Context, shard string) ([]Finish, error) {
	var jobs []job
	err := s.updateShard(ctx, shard, func(record *shardRecord, now clock) {
		jobs = record.takeOverdue(now, s.config.ShardTimeout)
	})
	if err != nil {
		return nil, err
	}
	return s.runJobs(ctx, shard, jobs)
}

// takeOverdue leases the jobs whose lease has run out, and adds one if the shard has timed out.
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
	if r.Beating && now.uptime >= r.LastBeat+timeout {
		r.Beating = false
		r.TimedOut = true
		r.RenewedAt = 0
		r.ListedUntil = now.uptime + timedOutListing
		work := job{ID: rand.Text(), Mission: r.Mission, Cause: TimedOut, Cutoff: now.now, LeasedAt: now.uptime}
		r.addJob(work)
		jobs = append(jobs, work)
	}
	return jobs
}

// Shard is a shard that sends heartbeats, or was timed out in the last hour.
type Shard struct {
	Name string
	// Silent is the time since its last heartbeat, not counting outages of the cluster.
	Silent time.Duration
	// Overdue says that a third of the shard timeout has passed in silence.
	Overdue  bool
	TimedOut bool
	// Mission is that of its last heartbeat.
	Mission string
}

// Shards lists up to 20,000 shards, those nearest to their timeout first.
func (s *Store) Shards(ctx context.Context) ([]Shard, error) {
	names, err := s.backend.dueShards(ctx, s.config.ShardTimeout+timedOutListing, maxListed)
	if err != nil {
		return nil, err
	}
	var shards []Shard
	for chunk := range slices.Chunk(names, shardsPerStep) {
		records, uptime, err := s.backend.loadShards(ctx, chunk)
		if err != nil {
			return nil, err
		}
		for i, stored := range records {
			record, err := decodeShard(chunk[i], stored)
			if err != nil {
				return nil, err
			}
			if record.Beating || record.TimedOut {
				silent := uptime - record.LastBeat
				shards = append(shards, Shard{
					Name:     chunk[i],
					Silent:   silent,
					Overdue:  silent >= s.config.ShardTimeout/3,
					TimedOut: record.TimedOut,
					Mission:  record.Mission,
				})
			}
		}
	}
	return shards, nil
}

package connstate

import (
	"context"
	"strings"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/ratestore"
)

const (
	// attemptsPerScript bounds how long one script keeps Redis from other work.
	attemptsPerScript = 256

	// These only size buffers.
	usualAttemptBytes = 40
	usualSubjectBytes = 24
)

// Open implements [ratestore.Store].
func (s *Store) Open(ctx context.Context, attempts []ratestore.Attempt, results []ratestore.Result) {
	s.backend.Open(ctx, attempts, results)
}

// Lane implements [ratestore.Store].
func (s *Store) Lane(attempt *ratestore.Attempt) int {
	return s.backend.Lane(attempt)
}

// Open runs lua/check.lua on all attempts, in one round trip.
func (r *redisBackend) Open(ctx context.Context, attempts []ratestore.Attempt, results []ratestore.Result) {
	var keys strings.Builder // one allocation for all keys
	keys.Grow(len(attempts) * (len(r.keys.Players[0]) + usualSubjectBytes))
	runs := r.Split(checkScript, &r.keys.Players, len(attempts), attemptsPerScript, func(i int) (int, string) {
		attempt := &attempts[i]
		bucket := bucketOf(attempt.Shard, attempt.Identity)
		start := keys.Len()
		keys.WriteString(r.keys.Players[bucket])
		keys.WriteString(ratestore.Subject(attempt.Shard, attempt.Identity))
		return bucket, keys.String()[start:]
	})
	if len(runs) > 1 && r.lanesHold.Load() {
		runs = r.openByMaster(ctx, runs, attempts, results)
	}
	for _, run := range runs {
		run.Args = []any{packAttempts(attempts, run.Items)}
	}
	r.RunDirect(ctx, runs...)
	for _, run := range runs {
		readResults(run, results)
	}
}

func packAttempts(attempts []ratestore.Attempt, indexes []int) []byte {
	packed := make([]byte, 0, (1+len(indexes))*usualAttemptBytes)
	var previous *ratestore.Attempt
	for _, i := range indexes {
		packed = ratestore.AppendAttempt(packed, &attempts[i], previous)
		previous = &attempts[i]
	}
	return packed
}

func readResults(run *luarun.Invocation, results []ratestore.Result) {
	reply, err := run.Result.Text()
	if err == nil {
		err = ratestore.ReadResults([]byte(reply), run.Items, results)
	}
	if err != nil {
		for _, i := range run.Items {
			results[i] = ratestore.Result{Err: err}
		}
	}
}

func (r *redisBackend) Lane(attempt *ratestore.Attempt) int {
	if r.Cluster() == nil {
		return 0
	}
	return int(r.lanes[bucketOf(attempt.Shard, attempt.Identity)].Load())
}

// Open does in memory what lua/check.lua does.
func (m *memory) Open(_ context.Context, attempts []ratestore.Attempt, results []ratestore.Result) {
	m.lock()
	defer m.mu.Unlock()
	for i := range attempts {
		attempt := &attempts[i]
		p, err := m.load(ratestore.Subject(attempt.Shard, attempt.Identity))
		if err != nil {
			results[i] = ratestore.Result{Err: err}
			continue
		}
		result, opened := p.intervals.Try(m.now, attempt)
		if opened {
			m.changedBy(p, attempt.Shard)
			m.save(p)
		}
		result.Blind = result.Outcome == ratestore.Accepted && (p.decidesLocally() || p.awaiting)
		result.Foreign = result.Blind && p.decidesLocally() && p.holder != attempt.Shard
		results[i] = result
	}
}

func (*memory) Lane(*ratestore.Attempt) int { return 0 }

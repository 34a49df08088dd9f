package connstate

import (
	"context"
	"strings"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/ratestore"
)

const (
	// scriptSize bounds how long one script keeps Redis from other work.
	scriptSize = 256

	usualAttemptBytes, usualSubjectBytes = 40, 24
)

// A checkRun is the attempts that one script judges.
type checkRun struct {
	luarun.Invocation
	packed    []byte
	positions []int
	last      *ratestore.Attempt
}

// newCheckRun makes room for its likely share of the attempts that are left.
func (r *redisBackend) newCheckRun(bucket, left int) *checkRun {
	if r.cluster != nil {
		left = 1 + left/buckets
	}
	size := min(left, scriptSize)
	return &checkRun{
		Invocation: luarun.Invocation{Script: checkScript, Keys: append(make([]string, 0, 1+size), r.bases[bucket])},
		packed:     make([]byte, 0, (1+size)*usualAttemptBytes), positions: make([]int, 0, size),
	}
}

func (r *redisBackend) Open(ctx context.Context, attempts []ratestore.Attempt, results []ratestore.Result) {
	// One Redis takes all buckets in one script; a Cluster needs one per slot.
	var filling [buckets]*checkRun
	var runs []*checkRun
	var invocations []*luarun.Invocation
	var keys strings.Builder // one allocation for all
	keys.Grow(len(attempts) * (len(r.bases[0]) + usualSubjectBytes))
	for i := range attempts {
		attempt := &attempts[i]
		slot, start := bucketOf(attempt.Shard, attempt.Identity), keys.Len()
		keys.WriteString(r.bases[slot])
		keys.WriteString(ratestore.Subject(attempt.Shard, attempt.Identity))
		key := keys.String()[start:]
		if r.cluster == nil {
			slot = 0
		}
		run := filling[slot]
		if run == nil || len(run.positions) == scriptSize {
			run = r.newCheckRun(slot, len(attempts)-i)
			filling[slot], runs, invocations = run, append(runs, run), append(invocations, &run.Invocation)
		}
		run.Keys, run.positions = append(run.Keys, key), append(run.positions, i)
		run.packed, run.last = ratestore.AppendAttempt(run.packed, attempt, run.last), attempt
	}
	for _, run := range runs {
		run.Args = []any{run.packed}
	}
	r.Run(ctx, invocations...)
	for _, run := range runs {
		run.fill(results)
	}
}

func (run *checkRun) fill(results []ratestore.Result) {
	reply, err := run.Reply.Text()
	if err == nil {
		err = ratestore.ReadResults([]byte(reply), run.positions, results)
	}
	if err != nil {
		for _, i := range run.positions {
			results[i] = ratestore.Result{Err: err}
		}
	}
}

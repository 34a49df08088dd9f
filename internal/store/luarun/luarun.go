// Package luarun runs the Lua scripts of all stores in Redis.
//
// A [Runner] sends many scripts in one round trip, and retries them through restarts,
// failovers and moving slots. A reply can be lost after its script has run, so every
// script must be safe to run twice. A script must not reply with nil, and ARGV[1] is
// reserved for the time: see prelude.lua.
package luarun

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const maxRetryPause = 50 * time.Millisecond

var errNoReply = errors.New("no reply")

// temporaryErrors are the first words of the errors of a Redis that is restarting,
// failing over or moving a slot.
var temporaryErrors = []string{"LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK", "BUSY"}

// Invocation is one run of a script.
type Invocation struct {
	Script *Script
	// Keys must not be empty. On Redis Cluster, all must be in one slot.
	Keys []string
	// Args start at ARGV[2].
	Args []any
	// Items is set by [Runner.Split]. It has the caller's index of each key after the base.
	Items []int
	// Result is set by [Runner.Run].
	Result *redis.Cmd

	sendSource bool
}

// Reply returns the result of a script that replies with a list.
func (i *Invocation) Reply() Reply {
	items, err := i.Result.Slice()
	return Reply{items, err}
}

// Runner runs scripts on one client. It is safe for concurrent use.
type Runner struct {
	Client redis.UniversalClient
	// Timeout bounds a round trip with all its retries.
	Timeout time.Duration
	// FixedTime, if set, replaces Redis's clock. It is for tests.
	FixedTime func() time.Time
}

// Cluster returns the client if it is for Redis Cluster, and otherwise nil.
func (r *Runner) Cluster() *redis.ClusterClient {
	cluster, _ := r.Client.(*redis.ClusterClient)
	return cluster
}

// Run sends the invocations as one pipeline. Those that fail for a temporary reason are
// sent again until the timeout.
func (r *Runner) Run(ctx context.Context, invocations ...*Invocation) {
	if len(invocations) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	pending := invocations
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, maxRetryPause) {
		r.send(ctx, pending)
		pending = toRetry(pending)
		if len(pending) == 0 {
			return
		}
		if cluster := r.Cluster(); cluster != nil {
			cluster.ReloadState(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Call runs one script that replies with a list.
func (r *Runner) Call(ctx context.Context, script *Script, keys []string, args ...any) Reply {
	run := &Invocation{Script: script, Keys: keys, Args: args}
	r.Run(ctx, run)
	return run.Reply()
}

// RunInChunks sends at most size invocations in each round trip, so that checks can run
// in between. It passes the replies to read in order, and stops at the first error.
func (r *Runner) RunInChunks(ctx context.Context, invocations []*Invocation, size int, read func(*Reply)) error {
	for chunk := range slices.Chunk(invocations, size) {
		r.Run(ctx, chunk...)
		for _, run := range chunk {
			reply := run.Reply()
			read(&reply)
			if err := reply.Err(); err != nil {
				return err
			}
		}
	}
	return nil
}

func toRetry(invocations []*Invocation) (failed []*Invocation) {
	for _, run := range invocations {
		if !run.isFinal() {
			failed = append(failed, run)
		}
	}
	return failed
}

func (r *Runner) send(ctx context.Context, invocations []*Invocation) {
	var fixedTime any = ""
	if r.FixedTime != nil {
		fixedTime = r.FixedTime().UnixMicro()
	}
	pipeline := r.Client.Pipeline()
	previous := make([]*redis.Cmd, len(invocations))
	for i, run := range invocations {
		previous[i] = run.Result
		run.Result = run.command(ctx, fixedTime)
		_ = pipeline.Process(ctx, run.Result) // only queues
	}
	_, err := pipeline.Exec(ctx)
	for i, run := range invocations {
		if run.Result.Err() == nil && run.Result.Val() == nil {
			run.Result.SetErr(errors.Join(err, errNoReply))
		}
		// "Connection refused" says more than the deadline that ended the retries.
		if previous[i] != nil && errors.Is(run.Result.Err(), context.DeadlineExceeded) {
			run.Result = previous[i]
		}
	}
}

// command builds what Eval or EvalSha of go-redis would. Passing strings by pointer saves
// an allocation for each key.
func (i *Invocation) command(ctx context.Context, fixedTime any) *redis.Cmd {
	const firstKey = 3
	args := make([]any, 0, firstKey+len(i.Keys)+1+len(i.Args))
	if i.sendSource {
		args = append(args, "eval", &i.Script.source)
	} else {
		args = append(args, "evalsha", &i.Script.hash)
	}
	args = append(args, len(i.Keys), i.Keys[0])
	for n := 1; n < len(i.Keys); n++ {
		args = append(args, &i.Keys[n])
	}
	args = append(args, fixedTime)
	args = append(args, i.Args...)
	command := redis.NewCmd(ctx, args...)
	command.SetFirstKeyPos(firstKey)
	return command
}

// isFinal reports whether a retry could not improve the result. If Redis does not know
// the script, it also makes the retry send the source.
func (i *Invocation) isFinal() bool {
	err := i.Result.Err()
	if err == nil || errors.Is(err, redis.ErrClosed) {
		return true
	}
	reply, fromServer := errors.AsType[redis.Error](err)
	if !fromServer {
		return false
	}
	word, _, _ := strings.Cut(reply.Error(), " ")
	if word == "NOSCRIPT" {
		i.sendSource = true
		return false
	}
	return !slices.Contains(temporaryErrors, word)
}

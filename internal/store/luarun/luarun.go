// Package luarun runs the Lua scripts of all stores in Redis.
//
// A [Runner] sends many scripts in one round trip, and retries them through restarts,
// failovers and moving slots. A reply can be lost after its script has run, so every
// script must be safe to run twice. A script must not reply with nil, and ARGV[1] is
// reserved for the time: see prelude.lua.
//
// All Runners share the client's pool, and each takes only a few connections from it. Together
// they must take fewer than it has (see package redisconn), so that no kind of work can keep
// another from Redis.
package luarun

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	maxRetryPause = 50 * time.Millisecond
	// firstKey is the index of KEYS[1] among the arguments of a command.
	firstKey = 3
)

var (
	// ErrFull is in the error of a script that Redis refused for lack of memory.
	ErrFull = errors.New("Redis is full (maxmemory), and takes only what frees memory") //nolint:staticcheck // a name
	// ErrDown is for a client that knows its server to be down, and so sends nothing. It ends
	// the retries. A script whose error has it was never sent.
	ErrDown = errors.New("Redis is down") //nolint:staticcheck // a name

	errNoReply = errors.New("no reply")
)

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

	sendSource, gaveUp bool
}

// Reply returns the result of a script that replies with a list.
func (i *Invocation) Reply() Reply {
	items, err := i.Result.Slice()
	return Reply{items, err}
}

// Runner runs scripts on one client. It is safe for concurrent use, and must not be copied.
type Runner struct {
	Client redis.UniversalClient
	// Timeout bounds a round trip with all its retries.
	Timeout time.Duration
	// FixedTime, if set, replaces Redis's clock. It is for tests.
	FixedTime func() time.Time
	// Connections is the most that [Runner.Run] uses to one server at a time. The default is 4.
	Connections int
	// WaitWhileDown retries after [ErrDown] too. It is for work that no caller waits for.
	WaitWhileDown bool

	mu     sync.Mutex
	queues map[*redis.Client]*queue
}

// Cluster returns the client if it is for Redis Cluster, and otherwise nil.
func (r *Runner) Cluster() *redis.ClusterClient {
	cluster, _ := r.Client.(*redis.ClusterClient)
	return cluster
}

// Run sends the invocations in one pipeline, which it may share with other callers. Those
// that fail for a temporary reason are sent again until the timeout. If ctx or the timeout
// ends it, their keys and arguments may still be read after it has returned.
func (r *Runner) Run(ctx context.Context, invocations ...*Invocation) {
	r.retry(ctx, invocations, r.sendQueued)
}

// RunDirect is [Runner.Run] on a connection of its own, without a queue. It is for a caller
// that bounds its own round trips.
func (r *Runner) RunDirect(ctx context.Context, invocations ...*Invocation) {
	r.retry(ctx, invocations, r.sendDirect)
}

// A sendFunc gives each of the commands a result.
type sendFunc func(ctx context.Context, commands []*redis.Cmd)

func (r *Runner) retry(ctx context.Context, invocations []*Invocation, send sendFunc) {
	if len(invocations) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	pending := invocations
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, maxRetryPause) {
		r.try(ctx, pending, send)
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

func (r *Runner) try(ctx context.Context, invocations []*Invocation, send sendFunc) {
	var fixedTime any = ""
	if r.FixedTime != nil {
		fixedTime = r.FixedTime().UnixMicro()
	}
	commands := make([]*redis.Cmd, len(invocations))
	for i, run := range invocations {
		commands[i] = run.command(ctx, fixedTime)
	}
	send(ctx, commands)
	for i, run := range invocations {
		err := commands[i].Err()
		down := errors.Is(err, ErrDown)
		run.gaveUp = down && !r.WaitWhileDown
		// "Connection refused" says more than the deadline that ended the retries. And ErrDown
		// would hide that an earlier try may have run.
		keepEarlier := run.Result != nil && (down || errors.Is(err, context.DeadlineExceeded))
		if !keepEarlier {
			run.Result = commands[i]
		}
	}
}

func (r *Runner) sendDirect(ctx context.Context, commands []*redis.Cmd) {
	pipeline := r.Client.Pipeline()
	for _, command := range commands {
		_ = pipeline.Process(ctx, command) // only queues
	}
	_, pipelineErr := pipeline.Exec(ctx)
	for _, command := range commands {
		err := command.Err()
		switch {
		case err == nil && command.Val() == nil:
			command.SetErr(errors.Join(pipelineErr, errNoReply))
		case err != nil && redis.HasErrorPrefix(err, "OOM"):
			command.SetErr(fmt.Errorf("%w: %w", ErrFull, err))
		}
	}
}

// command builds what Eval or EvalSha of go-redis would. Passing strings by pointer saves
// an allocation for each key.
func (i *Invocation) command(ctx context.Context, fixedTime any) *redis.Cmd {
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
	if err == nil || i.gaveUp || errors.Is(err, redis.ErrClosed) {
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

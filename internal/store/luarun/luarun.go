// Package luarun runs Lua scripts in Redis: many in one round trip, and again
// through restarts, failovers and moving slots. So every script must be safe to
// repeat. Its reply must not be nil, and ARGV[1] belongs to the [Runner].
package luarun

import (
	"context"
	"crypto/sha1" //nolint:gosec // Redis names scripts by their SHA-1
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Script is Lua that Redis is sent only if it does not know it yet.
type Script struct{ source, hash string }

// NewScript returns the script with this source.
func NewScript(source string) *Script {
	hash := sha1.Sum([]byte(source)) //nolint:gosec // see the import
	return &Script{source, hex.EncodeToString(hash[:])}
}

// Source joins the files lua/NAME.lua of an embedded folder.
func Source(files fs.FS, names ...string) string {
	var source strings.Builder
	for _, name := range names {
		text, err := fs.ReadFile(files, "lua/"+name+".lua")
		if err != nil {
			panic(err)
		}
		source.Write(text)
	}
	return source.String()
}

// An Invocation is one run of a script, and then its reply.
type Invocation struct {
	Script *Script
	// Keys holds at least one. On Redis Cluster, all lie in one slot.
	Keys []string
	// Args start at ARGV[2].
	Args  []any
	Reply *redis.Cmd

	sendSource bool
}

// Runner is safe for concurrent use.
type Runner struct {
	Client redis.UniversalClient
	// Timeout bounds a run with all its repeats.
	Timeout time.Duration
	// FixedTime is for tests. ARGV[1] is its time in microseconds, or else empty.
	FixedTime func() time.Time
}

// Run sends the invocations as one pipeline, and repeats those that may yet
// succeed until the timeout.
func (r *Runner) Run(ctx context.Context, invocations ...*Invocation) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	pending := slices.Clone(invocations)
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, 50*time.Millisecond) {
		r.send(ctx, pending)
		if pending = slices.DeleteFunc(pending, (*Invocation).settled); len(pending) == 0 {
			return
		}
		if cluster, ok := r.Client.(*redis.ClusterClient); ok {
			cluster.ReloadState(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// Call runs one script that replies with a list of strings.
func (r *Runner) Call(ctx context.Context, script *Script, keys []string, args ...any) ([]string, error) {
	one := &Invocation{Script: script, Keys: keys, Args: args}
	r.Run(ctx, one)
	return one.Reply.StringSlice()
}

func (r *Runner) send(ctx context.Context, invocations []*Invocation) {
	var fixedTime any = ""
	if r.FixedTime != nil {
		fixedTime = r.FixedTime().UnixMicro()
	}
	pipeline := r.Client.Pipeline()
	previous := make([]*redis.Cmd, len(invocations))
	for i, one := range invocations {
		previous[i], one.Reply = one.Reply, one.command(ctx, fixedTime)
		_ = pipeline.Process(ctx, one.Reply) // only queues
	}
	_, err := pipeline.Exec(ctx)
	for i, one := range invocations {
		if one.Reply.Err() == nil && one.Reply.Val() == nil {
			one.Reply.SetErr(errors.Join(err, errNoReply))
		}
		// "Connection refused" says more than the deadline that ended the retries.
		if previous[i] != nil && errors.Is(one.Reply.Err(), context.DeadlineExceeded) {
			one.Reply = previous[i]
		}
	}
}

// command is what Eval and EvalSha would make, without an allocation for each key.
func (i *Invocation) command(ctx context.Context, fixedTime any) *redis.Cmd {
	const firstKey = 3
	args := make([]any, 0, firstKey+len(i.Keys)+1+len(i.Args))
	if args = append(args, "evalsha", &i.Script.hash, len(i.Keys), i.Keys[0]); i.sendSource {
		args[0], args[1] = "eval", &i.Script.source
	}
	for n := 1; n < len(i.Keys); n++ {
		args = append(args, &i.Keys[n])
	}
	command := redis.NewCmd(ctx, append(append(args, fixedTime), i.Args...)...)
	command.SetFirstKeyPos(firstKey)
	return command
}

var errNoReply = errors.New("no reply")

// passingReplies start the errors of a Redis that is restarting, failing over
// or moving a slot.
var passingReplies = []string{"LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK", "BUSY"}

func (i *Invocation) settled() bool {
	err := i.Reply.Err()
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
	return !slices.Contains(passingReplies, word)
}

package connstate

import (
	"context"
	"crypto/sha1" //nolint:gosec // Redis names scripts by their SHA-1
	"embed"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/ratestore"
)

//go:embed lua
var luaFiles embed.FS

var (
	ruleLua, crowdLua = ratestore.Lua()

	recordLua   = lua("clock") + ruleLua + lua("record")
	identityLua = crowdLua + lua("identity")

	checkScript   = newScript(recordLua + strings.Replace(lua("check"), "--INCLUDE identity", identityLua, 1))
	playersScript = newScript(recordLua + identityLua + lua("ended") + lua("players"))
	sweepScript   = newScript(recordLua + identityLua + lua("ended") + lua("sweep"))
	holdersScript = newScript(lua("clock") + lua("holders"))
	shardsScript  = newScript(lua("clock") + lua("shards"))
	noteScript    = newScript(lua("note"))
)

func lua(name string) string {
	source, err := luaFiles.ReadFile("lua/" + name + ".lua")
	if err != nil {
		panic(err)
	}
	return string(source)
}

type script struct{ source, hash string }

func newScript(source string) *script {
	hash := sha1.Sum([]byte(source)) //nolint:gosec // see the import
	return &script{source, hex.EncodeToString(hash[:])}
}

// An invocation is one run of a script, and then its reply.
type invocation struct {
	script *script
	keys   []string
	args   []any // from ARGV[2] on

	sendSource bool
	reply      *redis.Cmd
}

// run sends the invocations as one pipeline, and repeats those that may yet
// succeed until the timeout. Every script is safe to repeat.
func (r *redisBackend) run(ctx context.Context, invocations ...*invocation) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	pending := slices.Clone(invocations)
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, 50*time.Millisecond) {
		r.send(ctx, pending)
		if pending = slices.DeleteFunc(pending, (*invocation).settled); len(pending) == 0 {
			return
		}
		if r.cluster != nil {
			r.cluster.ReloadState(ctx)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (r *redisBackend) send(ctx context.Context, invocations []*invocation) {
	pipeline := r.client.Pipeline()
	previous := make([]*redis.Cmd, len(invocations))
	for i, one := range invocations {
		previous[i], one.reply = one.reply, one.command(ctx, r.fixedTime())
		_ = pipeline.Process(ctx, one.reply) // only queues
	}
	_, err := pipeline.Exec(ctx)
	for i, one := range invocations {
		if one.reply.Err() == nil && one.reply.Val() == nil {
			one.reply.SetErr(errors.Join(err, errNoReply))
		}
		// "Connection refused" says more than the deadline that ended the retries.
		if previous[i] != nil && errors.Is(one.reply.Err(), context.DeadlineExceeded) {
			one.reply = previous[i]
		}
	}
}

// command is what Eval and EvalSha would make, without an allocation for each key.
func (i *invocation) command(ctx context.Context, fixedTime string) *redis.Cmd {
	const firstKey = 3
	args := make([]any, 0, firstKey+len(i.keys)+1+len(i.args))
	if args = append(args, "evalsha", &i.script.hash, len(i.keys), i.keys[0]); i.sendSource {
		args[0], args[1] = "eval", &i.script.source
	}
	for n := 1; n < len(i.keys); n++ {
		args = append(args, &i.keys[n])
	}
	command := redis.NewCmd(ctx, append(append(args, fixedTime), i.args...)...)
	command.SetFirstKeyPos(firstKey)
	return command
}

var errNoReply = errors.New("no reply")

// passingReplies start the errors of a Redis that is restarting, failing over
// or moving a slot.
var passingReplies = []string{"LOADING", "READONLY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK", "BUSY"}

func (i *invocation) settled() bool {
	err := i.reply.Err()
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

// call runs one script that replies with a list of strings.
func (r *redisBackend) call(ctx context.Context, script *script, keys []string, args ...any) ([]string, error) {
	one := &invocation{script: script, keys: keys, args: args}
	r.run(ctx, one)
	return one.reply.StringSlice()
}

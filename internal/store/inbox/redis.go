package inbox

import (
	"cmp"
	"context"
	"embed"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

//go:embed lua
var luaFiles embed.FS

var (
	postScripts    = byKind(luarun.Prelude, luarun.Source(luaFiles, "box", "expire", "post"))
	pinScripts     = byKind(luarun.Source(luaFiles, "pin"))
	readScript     = luarun.NewScript(luarun.RunsWhenFull, luarun.Prelude, luarun.Source(luaFiles, "box", "read"))
	reviseScript   = luarun.NewScript(luarun.RunsWhenFull, luarun.Prelude, luarun.Source(luaFiles, "box", "revise"))
	tendScript     = luarun.NewScript(luarun.RunsWhenFull, luarun.Prelude, luarun.Source(luaFiles, "box", "expire", "tend"))
	presenceScript = luarun.NewScript(luarun.RunsWhenFull, luarun.Prelude, luarun.Source(luaFiles, "presence"))
	dueScript      = luarun.NewScript(luarun.Prelude, luarun.Source(luaFiles, "due"))
	occupiedScript = luarun.NewScript(luarun.Source(luaFiles, "occupied"))
)

const (
	// bucketsPerTrip keeps one round trip of tending to a few milliseconds.
	bucketsPerTrip = 8
	// maxTendTrips ends one call of tend. The next goes on.
	maxTendTrips = 512
)

// byKind returns a script for each kind of message. A full Redis runs only that for moved ones.
func byKind(pieces ...string) map[Kind]*luarun.Script {
	source := strings.Join(pieces, "\n")
	needsRoom := luarun.NewScript(luarun.NeedsRoom, source)
	return map[Kind]*luarun.Script{New: needsRoom, Notices: needsRoom, Moved: luarun.NewScript(luarun.RunsWhenFull, source)}
}

type redisBackend struct {
	luarun.Runner
	config Config
	keys   *keyspace.Keyspace
}

// NewRedis returns a Store on a standalone, Sentinel or Cluster Redis.
func NewRedis(client redis.UniversalClient, config Config) *Store {
	config = config.withDefaults()
	return &Store{config: config, backend: &redisBackend{
		Runner: luarun.Runner{Client: client, Timeout: config.Timeout, FixedTime: config.Clock},
		config: config,
		keys:   keyspace.New(config.Prefix),
	}}
}

func (r *redisBackend) keysOf(box Box) []string {
	base := r.keys.Mail[box.bucket()]
	return []string{base, base + string(box)}
}

func (r *redisBackend) post(ctx context.Context, postings []posting) ([]int, error) {
	runs := make([]*luarun.Invocation, len(postings))
	for i, p := range postings {
		// Boxes that share a slot may get batches of one name.
		args := []any{p.Name + ":" + string(p.Box), receiptTTL.Milliseconds(), p.limit.messages, p.limit.bytes, p.maxHeld, p.UseReserve, p.Kind == Notices}
		for _, entry := range p.entries {
			args = append(args, entry.messages, entry.ttl.Milliseconds(), entry.body)
		}
		runs[i] = &luarun.Invocation{Script: postScripts[p.Kind], Keys: r.keysOf(p.Box), Args: args}
	}
	r.Run(ctx, runs...)
	taken := make([]int, len(runs))
	for i, run := range runs {
		var err error
		taken[i], err = run.Result.Int()
		if err != nil {
			return nil, err
		}
	}
	return taken, nil
}

func (r *redisBackend) read(ctx context.Context, box Box, done Cursor, from int64, messages int) (page, error) {
	reply := r.Call(ctx, readScript, r.keysOf(box), done.entry, done.left, from, messages, pageBytes)
	p := page{now: reply.Int64(), done: Cursor{entry: reply.Int64(), left: reply.Int()}, awaited: reply.Bool()}
	for reply.Len() > 0 {
		p.entries = append(p.entries, entry{id: reply.StreamID(), messages: reply.Int(), body: []byte(reply.Text())})
	}
	if err := reply.Err(); err != nil {
		return page{}, err
	}
	return p, nil
}

func (r *redisBackend) occupied(ctx context.Context, boxes []Box) ([]bool, error) {
	answers, err := r.Lookup(ctx, occupiedScript, &r.keys.Mail, len(boxes), func(i int) (int, string) {
		bucket := boxes[i].bucket()
		return bucket, r.keys.Mail[bucket] + string(boxes[i])
	})
	occupied := make([]bool, len(answers))
	for i, answer := range answers {
		occupied[i] = answer != ""
	}
	return occupied, err
}

func (r *redisBackend) revise(ctx context.Context, box Box, changes []Message) error {
	args := make([]any, 0, 3*len(changes))
	for _, change := range changes {
		args = append(args, change.Cursor.entry, change.Cursor.left, change.Body)
	}
	reply := r.Call(ctx, reviseScript, r.keysOf(box), args...)
	return reply.Err()
}

// tend goes on after an error, so that a master which is down keeps no other from freeing room.
func (r *redisBackend) tend(ctx context.Context) (found Tended, _ error) {
	queue, err := r.dueBuckets(ctx)
	for trips := 0; len(queue) > 0 && trips < maxTendTrips; trips++ {
		runs := make([]*luarun.Invocation, min(len(queue), bucketsPerTrip))
		for i, base := range queue[:len(runs)] {
			runs[i] = &luarun.Invocation{Script: tendScript, Keys: []string{base, base + "due"}}
		}
		queue = queue[len(runs):]
		r.Run(ctx, runs...)
		for _, run := range runs {
			reply := run.Reply()
			found.Expired += reply.Int()
			if more := reply.Bool(); more {
				queue = append(queue, run.Keys[0])
			}
			found.Stalled = append(found.Stalled, reply.Texts()...)
			err = cmp.Or(err, reply.Err())
		}
	}
	return found, err
}

// dueBuckets returns the bases of the buckets that need tending, even with an error.
func (r *redisBackend) dueBuckets(ctx context.Context) (bases []string, err error) {
	runs := r.Split(dueScript, &r.keys.Mail, keyspace.Buckets, keyspace.Buckets, func(bucket int) (int, string) {
		return bucket, r.keys.Mail[bucket] + "due"
	})
	r.Run(ctx, runs...)
	for _, run := range runs {
		reply := run.Reply()
		for _, bucket := range run.Items {
			if reply.Text() != "" {
				bases = append(bases, r.keys.Mail[bucket])
			}
		}
		err = cmp.Or(err, reply.Err())
	}
	return bases, err
}

func (r *redisBackend) pin(ctx context.Context, kind Kind, name, value string) (string, error) {
	key := r.keys.Mail[keyspace.Bucket(name)] + "o:" + name
	reply := r.Call(ctx, pinScripts[kind], []string{key}, value, receiptTTL.Milliseconds())
	return reply.Text(), reply.Err()
}

func (r *redisBackend) markPresent(ctx context.Context, shards []string) error {
	args := []any{"mark", r.config.Presence.Milliseconds(), maxPresent}
	for _, shard := range shards {
		args = append(args, shard)
	}
	reply := r.Call(ctx, presenceScript, r.presenceKey(), args...)
	return reply.Err()
}

func (r *redisBackend) present(ctx context.Context, shards []string) ([]string, error) {
	args := []any{"list"}
	for _, shard := range shards {
		args = append(args, shard)
	}
	reply := r.Call(ctx, presenceScript, r.presenceKey(), args...)
	return reply.Texts(), reply.Err()
}

func (r *redisBackend) presenceKey() []string {
	return []string{r.keys.Shards + "present"}
}

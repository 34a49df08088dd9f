package inbox

import (
	"context"
	"embed"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

//go:embed lua
var luaFiles embed.FS

var (
	postScript     = luarun.NewScript(luarun.Prelude, luarun.Source(luaFiles, "box", "post"))
	readScript     = luarun.NewScript(luarun.Prelude, luarun.Source(luaFiles, "box", "read"))
	presenceScript = luarun.NewScript(luarun.Prelude, luarun.Source(luaFiles, "presence"))
	occupiedScript = luarun.NewScript(luarun.Source(luaFiles, "occupied"))
	pinScript      = luarun.NewScript(luarun.Source(luaFiles, "pin"))
)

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
	base := r.keys.Mail[keyspace.Bucket(box.Owner())]
	return []string{base, base + string(box)}
}

func (r *redisBackend) post(ctx context.Context, postings []posting) ([]int, error) {
	runs := make([]*luarun.Invocation, len(postings))
	for i, p := range postings {
		// Boxes that share a slot may get batches of one name.
		args := []any{p.Name + ":" + string(p.Box), receiptTTL.Milliseconds(), p.limit.messages, p.limit.bytes, p.UseReserve}
		for _, entry := range p.entries {
			args = append(args, entry.messages, entry.ttl.Milliseconds(), entry.body)
		}
		runs[i] = &luarun.Invocation{Script: postScript, Keys: r.keysOf(p.Box), Args: args}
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
	p := page{now: reply.Int64(), done: Cursor{entry: reply.Int64(), left: reply.Int()}}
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
		bucket := keyspace.Bucket(boxes[i].Owner())
		return bucket, r.keys.Mail[bucket] + string(boxes[i])
	})
	occupied := make([]bool, len(answers))
	for i, answer := range answers {
		occupied[i] = answer != ""
	}
	return occupied, err
}

func (r *redisBackend) pin(ctx context.Context, name, value string) (string, error) {
	key := r.keys.Mail[keyspace.Bucket(name)] + "o:" + name
	reply := r.Call(ctx, pinScript, []string{key}, value, receiptTTL.Milliseconds())
	return reply.Text(), reply.Err()
}

func (r *redisBackend) markPresent(ctx context.Context, shard string) error {
	reply := r.Call(ctx, presenceScript, r.presenceKey(), "mark", shard, r.config.Presence.Milliseconds(), maxPresent)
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

package inbox

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// The key format and the buckets are those of package connstate, so that balancing
// a Redis Cluster by its 64 slots balances the boxes too.
const keyFormat, buckets = 1, 64

//go:embed lua
var luaFiles embed.FS

func script(names ...string) *luarun.Script {
	return luarun.NewScript(luarun.Source(luaFiles, names...))
}

var (
	postScript     = script("box", "post")
	readScript     = script("box", "read")
	presenceScript = script("box", "presence")
	occupiedScript = script("occupied")
	pinScript      = script("pin")
)

type redisBackend struct {
	luarun.Runner
	config   Config
	bases    [buckets]string
	presence []string // one key
}

// NewRedis returns a Store on a standalone, Sentinel or Cluster Redis.
func NewRedis(client redis.UniversalClient, config Config) *Store {
	config = config.withDefaults()
	root := fmt.Sprintf("%s:%d:", config.Prefix, keyFormat)
	r := &redisBackend{
		Runner: luarun.Runner{Client: client, Timeout: config.Timeout, FixedTime: config.Clock},
		config: config, presence: []string{root + "{shards}:present"},
	}
	for bucket := range r.bases {
		r.bases[bucket] = fmt.Sprintf("%s{%02d}:mail:", root, bucket)
	}
	return &Store{r, config}
}

func (r *redisBackend) baseOf(name string) string {
	return r.bases[crc32.ChecksumIEEE([]byte(name))%buckets]
}

func (r *redisBackend) keysOf(box Box) []string {
	base := r.baseOf(box.Owner())
	return []string{base, base + string(box)}
}

func (r *redisBackend) post(ctx context.Context, postings []posting) ([]int, error) {
	runs := make([]*luarun.Invocation, len(postings))
	for i, p := range postings {
		// Boxes that share a slot may get parcels of one name.
		args := []any{p.Name + ":" + string(p.Box), receiptLife.Milliseconds(), p.room.letters, p.room.bytes, p.Promised}
		for _, entry := range p.entries {
			args = append(args, entry.letters, entry.life.Milliseconds(), entry.body)
		}
		runs[i] = &luarun.Invocation{Script: postScript, Keys: r.keysOf(p.Box), Args: args}
	}
	r.Run(ctx, runs...)
	taken := make([]int, len(runs))
	for i, run := range runs {
		var err error
		if taken[i], err = run.Reply.Int(); err != nil {
			return nil, err
		}
	}
	return taken, nil
}

func (r *redisBackend) read(ctx context.Context, box Box, done Cursor, from int64, letters int) (p page, err error) {
	reply, err := r.Call(ctx, readScript, r.keysOf(box), done.entry, done.left, from, letters, pageBytes)
	if err != nil {
		return page{}, err
	}
	number := func(text string) int64 {
		value, fault := strconv.ParseInt(strings.TrimSuffix(text, "-0"), 10, 64)
		err = cmp.Or(err, fault)
		return value
	}
	p.now, p.done = number(reply[0]), Cursor{number(reply[1]), int(number(reply[2]))}
	for reply = reply[3:]; len(reply) >= 3; reply = reply[3:] {
		p.entries = append(p.entries, entry{id: number(reply[0]), letters: int(number(reply[1])), body: []byte(reply[2])})
	}
	if err != nil {
		return page{}, err
	}
	return p, nil
}

func (r *redisBackend) occupied(ctx context.Context, boxes []Box) ([]bool, error) {
	answers, err := r.Each(ctx, occupiedScript, len(boxes), func(i int) (base, key string) {
		keys := r.keysOf(boxes[i])
		return keys[0], keys[1]
	})
	occupied := make([]bool, len(answers))
	for i, answer := range answers {
		occupied[i] = answer != ""
	}
	return occupied, err
}

func (r *redisBackend) pin(ctx context.Context, name, value string) (string, error) {
	reply, err := r.Call(ctx, pinScript, []string{r.baseOf(name) + "o:" + name}, value, receiptLife.Milliseconds())
	if err != nil {
		return "", err
	}
	return reply[0], nil
}

func (r *redisBackend) attend(ctx context.Context, shard string) error {
	_, err := r.Call(ctx, presenceScript, r.presence, "attend", shard, r.config.Presence.Milliseconds(), maxPresent)
	return err
}

func (r *redisBackend) present(ctx context.Context, shards []string) ([]string, error) {
	args := []any{"list"}
	for _, shard := range shards {
		args = append(args, shard)
	}
	return r.Call(ctx, presenceScript, r.presence, args...)
}

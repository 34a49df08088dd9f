package history

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// keyFormat is part of every key. The layout under it, the number of buckets and
// bucketOf cannot change without a new format.
const keyFormat = 1

//go:embed lua
var luaFiles embed.FS

var (
	tablesScript  = script("tables")
	countsScript  = script("counts")
	feedScript    = script("feed")
	queriesScript = script("queries")
)

func script(name string) *luarun.Script {
	return luarun.NewScript(luarun.Source(luaFiles, "start", name))
}

type redisBackend struct {
	reader, writer luarun.Runner
	config         Config
	// Each base starts the keys of one slot, and has a hash tag without user text.
	bases                [buckets]string
	countsBase, feedBase string
}

// NewRedis returns a Store on a standalone, Sentinel or Cluster Redis, version 7 or later.
func NewRedis(client redis.UniversalClient, config Config) *Store {
	config = config.withDefaults()
	base := func(tag string) string { return fmt.Sprintf("%s:%d:{history-%s}:", config.Prefix, keyFormat, tag) }
	r := &redisBackend{
		reader: luarun.Runner{Client: client, Timeout: config.Timeout},
		writer: luarun.Runner{Client: client, Timeout: max(config.Timeout, patience)},
		config: config, countsBase: base("counts"), feedBase: base("feed"),
	}
	for bucket := range r.bases {
		r.bases[bucket] = base(fmt.Sprintf("%02d", bucket))
	}
	return &Store{backend: r, config: config}
}

func (r *redisBackend) write(ctx context.Context, batch *batch) (offences []offence, err error) {
	var invocations []*luarun.Invocation
	add := func(script *luarun.Script, base string, args ...any) {
		invocations = append(invocations, &luarun.Invocation{
			Script: script, Keys: []string{base, base + "w:" + batch.writer},
			Args: append([]any{batch.number, r.config.Retention.Microseconds()}, args...),
		})
	}
	for bucket, updates := range batch.updates {
		if len(updates) > 0 {
			add(tablesScript, r.bases[bucket], refusalsOf.maxTables(r.config.MaxPlayers), r.config.AbuseLimit, packUpdates(updates))
		}
	}
	var counts, pages []any
	for _, field := range slices.Sorted(maps.Keys(batch.counts)) {
		counts = append(counts, field, batch.counts[field])
	}
	if len(counts) > 0 {
		add(countsScript, r.countsBase, counts...)
	}
	for _, page := range batch.pages {
		pages = append(pages, page)
	}
	if len(pages) > 0 {
		add(feedScript, r.feedBase, pages...)
	}

	// Checks get their turn between these trips.
	const scriptsPerTrip = 2
	ctx, cancel := context.WithTimeout(ctx, r.writer.Timeout)
	defer cancel()
	for trip := range slices.Chunk(invocations, scriptsPerTrip) {
		r.writer.Run(ctx, trip...)
		for _, done := range trip {
			reply, failure := done.Reply.StringSlice()
			err = cmp.Or(err, failure, eachCount(reply, func(identity string, refusals int64) {
				offences = append(offences, offence{identity, refusals})
			}))
		}
	}
	return offences, err
}

// eachCount reads a reply in which names and counts take turns.
func eachCount(reply []string, visit func(name string, count int64)) error {
	for i := 0; i+1 < len(reply); i += 2 {
		count, err := strconv.ParseFloat(reply[i+1], 64)
		if err != nil {
			return err
		}
		visit(reply[i], int64(count))
	}
	return nil
}

func (r *redisBackend) claim(ctx context.Context, name, owner string) (bool, error) {
	base := r.bases[bucketOf(name)]
	reply, err := r.reader.Call(ctx, queriesScript, []string{base, base + "o:" + name}, "claim", owner, receiptLife.Milliseconds())
	return err == nil && reply[0] == owner, err
}

// maintain has nothing to do, since every key expires.
func (*redisBackend) maintain() {}

package history

import (
	"cmp"
	"context"
	"embed"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

//go:embed lua
var luaFiles embed.FS

var (
	tablesScript  = writingScript("tables")
	countsScript  = writingScript("counts")
	feedScript    = writingScript("feed")
	queriesScript = luarun.NewScript(luarun.Prelude, luarun.Source(luaFiles, "common", "queries"))
)

func writingScript(name string) *luarun.Script {
	return luarun.NewScript(luarun.NeedsRoom, luarun.Prelude, luarun.Source(luaFiles, "common", name))
}

type redisBackend struct {
	reader, writer luarun.Runner
	config         Config
	keys           *keyspace.Keyspace
}

// NewRedis returns a Store on a standalone, Sentinel or Cluster Redis, version 7 or later.
func NewRedis(client redis.UniversalClient, config Config) *Store {
	config = config.withDefaults()
	return &Store{config: config, backend: &redisBackend{
		reader: luarun.Runner{Client: client, Timeout: config.Timeout, FixedTime: config.Now},
		writer: luarun.Runner{Client: client, Timeout: max(config.Timeout, writeTimeout), WaitWhileDown: true, FixedTime: config.Now},
		config: config,
		keys:   keyspace.New(config.Prefix),
	}}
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
			add(tablesScript, r.keys.History[bucket], refusalsOf.maxTables(r.config.MaxPlayers), r.config.AbuseLimit, packUpdates(updates))
		}
	}
	var counts, pages []any
	for _, field := range slices.Sorted(maps.Keys(batch.counts)) {
		counts = append(counts, field, batch.counts[field])
	}
	if len(counts) > 0 {
		add(countsScript, r.keys.HistoryCounts, counts...)
	}
	for _, page := range batch.pages {
		pages = append(pages, page.entries, page.events)
	}
	if len(pages) > 0 {
		add(feedScript, r.keys.HistoryFeed, pages...)
	}

	// Checks can run between these round trips. One that fails does not stop the rest.
	const scriptsPerTrip = 2
	ctx, cancel := context.WithTimeout(ctx, r.writer.Timeout)
	defer cancel()
	for trip := range slices.Chunk(invocations, scriptsPerTrip) {
		r.writer.RunDirect(ctx, trip...)
		for _, run := range trip {
			reply := run.Reply()
			for reply.Len() > 0 {
				offences = append(offences, offence{identity: reply.Text(), refusals: reply.Int64()})
			}
			err = cmp.Or(err, reply.Err())
		}
	}
	return offences, err
}

func (r *redisBackend) claim(ctx context.Context, name, owner string) (bool, error) {
	base := r.keys.History[keyspace.HistoryBucket(name)]
	reply := r.reader.Call(ctx, queriesScript, []string{base, base + "o:" + name}, "claim", owner, receiptTTL.Milliseconds())
	return reply.Text() == owner, reply.Err()
}

// maintain has nothing to do, since every key expires.
func (*redisBackend) maintain() {}

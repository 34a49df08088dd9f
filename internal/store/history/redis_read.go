package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

// queriesPerTrip keeps a reader's share of one round trip to a few milliseconds.
const queriesPerTrip = 16

func query(keys []string, args ...any) *luarun.Invocation {
	return &luarun.Invocation{Script: queriesScript, Keys: keys, Args: args}
}

// ask hands each query's reply to read, in order.
func (r *redisBackend) ask(ctx context.Context, queries []*luarun.Invocation, read func(reply []string) error) error {
	for trip := range slices.Chunk(queries, queriesPerTrip) {
		r.reader.Run(ctx, trip...)
		for _, done := range trip {
			reply, err := done.Reply.StringSlice()
			if err == nil {
				err = read(reply)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *redisBackend) now(ctx context.Context) (time.Duration, error) {
	reply, err := r.reader.Call(ctx, queriesScript, []string{r.countsBase}, "now")
	if err != nil {
		return 0, err
	}
	return time.ParseDuration(reply[0] + "us")
}

func (r *redisBackend) tables(ctx context.Context, keys []tableKey) (tables []table, _ error) {
	var queries []*luarun.Invocation
	for _, key := range keys {
		base := r.bases[bucketOf(key.name)]
		queries = append(queries, query([]string{base, fmt.Sprintf("%s%c:%s", base, key.kind, key.name)}, "table"))
	}
	err := r.ask(ctx, queries, func(reply []string) error {
		next, err := unpackTable(keys[len(tables)].kind, reply[0])
		tables = append(tables, next)
		return err
	})
	return tables, err
}

func (p period) key() string { return fmt.Sprintf("%d:%d", p.step/time.Second, p.start/p.step) }

func (r *redisBackend) counts(ctx context.Context, periods []period) (counts []map[string]int64, _ error) {
	var queries []*luarun.Invocation
	for _, period := range periods {
		queries = append(queries, query([]string{r.countsBase, r.countsBase + period.key()}, "counts"))
	}
	err := r.ask(ctx, queries, func(reply []string) error {
		fields := make(map[string]int64, len(reply)/2)
		counts = append(counts, fields)
		return eachCount(reply, func(field string, count int64) { fields[field] = count })
	})
	return counts, err
}

func (r *redisBackend) leaders(ctx context.Context, periods []period, limit int) (map[string]int64, error) {
	leaders := map[string]int64{}
	for _, base := range r.bases {
		keys := []string{base}
		for _, period := range periods {
			keys = append(keys, base+"top:"+period.key())
		}
		reply, err := r.reader.Call(ctx, queriesScript, keys, "leaders", limit)
		if err == nil {
			err = eachCount(reply, func(identity string, count int64) { leaders[identity] = count })
		}
		if err != nil {
			return nil, err
		}
	}
	return leaders, nil
}

func (r *redisBackend) pages(ctx context.Context, after int64) (excerpt, error) {
	reply, err := r.reader.Call(ctx, queriesScript, []string{r.feedBase, r.feedBase + "pages"}, "pages", after, pagesPerRead)
	if err != nil {
		return excerpt{}, err
	}
	now, nowErr := time.ParseDuration(reply[0] + "us")
	last, lastErr := strconv.ParseInt(reply[1], 10, 64)
	length, lengthErr := strconv.Atoi(reply[2])
	found, err := excerpt{now: now, last: last, length: length}, errors.Join(nowErr, lastErr, lengthErr)
	for _, stored := range reply[3:] {
		in := unpacker{rest: stored}
		found.pages = append(found.pages, page{number: in.number(), at: in.time(), entries: []byte(in.take(len(in.rest)))})
		err = errors.Join(err, in.err)
	}
	return found, err
}

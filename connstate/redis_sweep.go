package connstate

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strconv"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

const (
	// bucketsPerTrip keeps one round trip over the rosters of all shards to a few milliseconds.
	bucketsPerTrip = 8
	// sweptPerTrip bounds how long one round trip of a sweep keeps Redis from checks. It counts
	// identities, and each script as one more.
	sweptPerTrip = 256
)

// A roster is the identities that one shard holds in one bucket.
type roster struct {
	shard, base string
	// size is how many there were when the sweep began. cursor is where the sweep goes on.
	size   int
	cursor string
}

func (r *redisBackend) sweep(ctx context.Context, shard string, options sweepOptions) (total sweepResult, _ error) {
	sizes, err := r.sweeps.Lookup(ctx, rostersScript, &r.keys.Players, keyspace.Buckets, func(bucket int) (int, string) {
		return bucket, r.keys.Players[bucket] + "h:" + shard
	})
	if err != nil {
		return total, err
	}
	var rosters []roster
	for bucket, text := range sizes {
		size, err := strconv.Atoi(text)
		if err != nil {
			return total, errBadReply
		}
		if size > 0 {
			rosters = append(rosters, roster{shard: shard, base: r.keys.Players[bucket], size: size})
		}
	}
	err = r.sweepRosters(ctx, rosters, options, func(results map[string]sweepResult) error {
		total.cleared += results[shard].cleared
		total.recalls = append(total.recalls, results[shard].recalls...)
		return nil
	})
	return total, err
}

func (r *redisBackend) sweepAll(ctx context.Context, options sweepOptions, swept sweptFunc) error {
	var rosters []roster
	bucket := 0
	err := r.sweeps.RunInChunks(ctx, r.inEveryBucket(holdersScript, "shards"), bucketsPerTrip, func(reply *luarun.Reply) {
		for reply.Len() > 0 {
			rosters = append(rosters, roster{shard: reply.Text(), base: r.keys.Players[bucket], size: reply.Int()})
		}
		bucket++
	})
	if err != nil {
		return err
	}
	// With a shard's rosters together, its recalls are left in few steps.
	slices.SortStableFunc(rosters, func(a, b roster) int { return cmp.Compare(a.shard, b.shard) })
	return r.sweepRosters(ctx, rosters, options, swept)
}

// sweepRosters calls swept after each round trip, even one that has partly failed.
func (r *redisBackend) sweepRosters(ctx context.Context, waiting []roster, options sweepOptions, swept sweptFunc) error {
	for len(waiting) > 0 {
		trip := waiting[:rostersInTrip(waiting)]
		waiting = waiting[len(trip):]
		runs := make([]*luarun.Invocation, len(trip))
		for i, next := range trip {
			runs[i] = next.sweepChunk(options)
		}
		r.sweeps.Run(ctx, runs...)

		results := map[string]sweepResult{}
		var tripErr error
		for i, next := range trip {
			reply := runs[i].Reply()
			next.cursor = reply.Text()
			result := results[next.shard]
			result.cleared += reply.Int()
			for reply.Len() > 0 {
				subject := reply.Text()
				result.addRecall(subject, reply.Text())
			}
			results[next.shard] = result
			tripErr = cmp.Or(tripErr, reply.Err())
			if next.cursor != "0" {
				waiting = append(waiting, next)
			}
		}
		if err := cmp.Or(tripErr, swept(results)); err != nil {
			return err
		}
	}
	return nil
}

// rostersInTrip returns how many of the first rosters make one round trip.
func rostersInTrip(rosters []roster) (count int) {
	for work := 0; count < len(rosters) && work < sweptPerTrip; count++ {
		work += 1 + min(rosters[count].size, rosterChunk)
	}
	return count
}

// sweepChunk prepares the run of lua/sweep.lua on the roster's next chunk.
func (r roster) sweepChunk(options sweepOptions) *luarun.Invocation {
	return &luarun.Invocation{Script: sweepScript, Keys: []string{r.base, r.base + "h:" + r.shard}, Args: []any{
		rand.Text(), r.shard, cmp.Or(r.cursor, "0"), rosterChunk, options.renew, options.mission, options.cutoff.Microseconds(), options.timeout,
	}}
}

package connstate_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/ratestore"
)

func TestTooManyOwingStaysMissTheHandOver(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		const stays = 18
		for i := range stays {
			w.do(fmt.Sprintf("connect s%d p1 conn=1 +local", i))
		}
		for i := 1; i < stays-1; i++ {
			w.play(fmt.Sprintf("disconnect s%d p1 conn=1 +transfer => stale", i))
		}
		w.play("connect s17 p1 conn=1 +local => unchanged missed")
	})
}

func TestAHandOverTakesAsManyIntervalsAsMayBeOpen(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		var carried connstate.Carried
		for i := range ratestore.MaxOpen {
			key := ratestore.Key{RPCID: 1, Target: strconv.Itoa(i)}
			carried.Intervals = append(carried.Intervals, ratestore.Carried{Key: key, Left: time.Minute})
		}
		w.play(`connect eu p1 conn=1 +local => new
			check eu p1 rpc=2 id=a => accepted blind`)
		_, err := w.Disconnect(w.ctx, connstate.Disconnect{Stay: connstate.Stay{Shard: "eu", Identity: "p1", Connection: "1"}, Transfer: true, Carried: &carried})
		testkit.Must(t, err)
		arrival, err := w.Connect(w.ctx, connstate.Connect{Stay: connstate.Stay{Shard: "us", Identity: "p1", Connection: "2"}, Local: true})
		if err != nil || len(arrival.Intervals) != ratestore.MaxOpen {
			t.Fatalf("%d intervals arrived, %v", len(arrival.Intervals), err)
		}
		w.play(`check us p1 target=7 => limited 1m0s...
			check us p1 rpc=3 => too_many
			take_back us p1 rpc=2 id=a
			check us p1 rpc=3 => accepted blind`)
	})
}

func TestACheckpointShowsThatTheStoreWasEmptied(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		w.play(`heartbeat eu mission=m +echo => alive
			tend 4s
			heartbeat eu mission=m +echo => alive`)
		if w.client == nil {
			w.Store = newWorld(t, inMemory).Store
		} else {
			w.empty()
			w.ForgetEpoch()
		}
		w.play(`heartbeat eu mission=m +echo id=a => expired
			heartbeat eu mission=m +echo id=a => expired
			heartbeat eu mission=m +echo => alive`)
	})
}

func TestACheckpointShowsThatTheShardWasRolledBack(t *testing.T) {
	t.Parallel()
	eachBackend(t, redisBackends, func(t *testing.T, w *world) {
		key := w.prefix + ":1:{shards}:r:eu"
		w.play("heartbeat eu => alive")
		older, err := w.client.Get(w.ctx, key).Result()
		testkit.Must(t, err)
		w.play("tend 2s\nheartbeat eu +echo => alive")
		testkit.Must(t, w.client.Set(w.ctx, key, older, time.Hour).Err())
		w.play("heartbeat eu +echo => expired\nheartbeat eu +echo => alive")
	})
}

func TestACheckpointShowsThatOneMasterWasEmptied(t *testing.T) {
	t.Parallel()
	w := newWorld(t, clustered)
	w.play("heartbeat eu => alive")
	testkit.Must(t, w.client.Del(w.ctx, w.prefix+":1:{07}:epoch").Err())
	w.ForgetEpoch()
	w.play("heartbeat eu +echo => expired\nheartbeat eu +echo => alive")
}

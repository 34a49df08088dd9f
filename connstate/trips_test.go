package connstate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/ratestore"
)

func dial(t *testing.T, url string) redis.UniversalClient {
	t.Helper()
	client, err := redisconn.Open(t.Context(), redisconn.Config{URL: url, Timeout: longTimeout})
	testkit.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// watchedWorld is on a Redis of its own.
func watchedWorld(t *testing.T) (*world, *testkit.Trips) {
	t.Helper()
	trips := &testkit.Trips{}
	client := dial(t, testkit.Redis(t).URL())
	client.AddHook(trips)
	return worldOn(t, client), trips
}

// attemptsOf returns one attempt for each of so many players.
func attemptsOf(players int) []ratestore.Attempt {
	attempts := make([]ratestore.Attempt, players)
	for i := range attempts {
		attempts[i] = ratestore.Attempt{Shard: "eu", Identity: fmt.Sprint("p", i), RPCID: 1, Interval: time.Hour}
	}
	return attempts
}

// start runs count steps side by side, and returns a function that waits for them.
func (w *world) start(count int, step func(i int) error) (wait func()) {
	var steps sync.WaitGroup
	for i := range count {
		steps.Go(func() {
			if err := step(i); err != nil {
				w.t.Error(err)
			}
		})
	}
	return steps.Wait
}

func wantAtMost(t *testing.T, trips *testkit.Trips, what string, most int) {
	t.Helper()
	_, count := trips.Count("")
	t.Logf("%s took %d round trips", what, count)
	if count > most {
		t.Errorf("that is more than %d", most)
	}
	trips.Reset()
}

func TestWorkOnAllShardsSharesRoundTrips(t *testing.T) {
	t.Parallel()
	const shards = 300
	w, trips := watchedWorld(t)
	w.start(shards, func(i int) error {
		shard := fmt.Sprint("s", i)
		_, _, beatErr := w.Heartbeat(w.ctx, connstate.Heartbeat{Shard: shard})
		_, err := w.Connect(w.ctx, connstate.Connect{Stay: connstate.Stay{Shard: shard, Identity: fmt.Sprint("p", i), Connection: "1"}})
		return errors.Join(beatErr, err)
	})()
	w.play("connect s7 local conn=1 +local => new")
	trips.Reset()

	listed, err := w.Shards(w.ctx)
	if len(listed) != shards {
		t.Errorf("%d shards are listed: %v", len(listed), err)
	}
	wantAtMost(t, trips, "listing", 2)
	w.play("finish s0 => cleared=1")
	wantAtMost(t, trips, "finishing one mission", 6)
	w.play("finish_all => cleared=300")
	wantAtMost(t, trips, "finishing all missions", 12)
	w.play("notices s7 => finished(local/1)")
}

func TestShardsTimeOutSideBySide(t *testing.T) {
	t.Parallel()
	w, trips := watchedWorld(t)
	w.play(`heartbeat slow => alive
		connect slow p1 => new
		heartbeat us => alive
		connect us p2 => new
		tend 89s`)
	w.wait(2 * time.Second)
	trips.Reset()
	release := trips.Hold("h:slow")
	defer release()
	var finished []connstate.Finish
	wait := w.start(1, func(int) (err error) {
		finished, err = w.Tend(w.ctx)
		return err
	})
	testkit.Eventually(t, func() error {
		if scripts, _ := trips.Count("h:us"); scripts == 0 {
			return errors.New("the second shard waits for the first")
		}
		return nil
	})
	release()
	wait()
	if len(finished) != 2 {
		t.Errorf("finished %v", finished)
	}
}

func TestRushOfConnectsDelaysOnlyItsOwnShard(t *testing.T) {
	t.Parallel()
	const rush = 2000
	w, trips := watchedWorld(t)
	w.play(`connect eu p1 conn=1 +local => new
		connect us p1 conn=2 +local => moved from=eu pending`)
	release := trips.Hold("crowd")
	defer release()
	connect := func(shard, identity string) error {
		_, err := w.Connect(w.ctx, connstate.Connect{Stay: connstate.Stay{Shard: shard, Identity: identity}})
		return err
	}
	awaitConnects := func(wanted int) {
		testkit.Eventually(t, func() error {
			if w.WaitingConnects() < wanted {
				return errors.New("the connects are not queued yet")
			}
			return nil
		})
	}
	// The first two take both senders.
	var waits []func()
	for held := 1; held <= 2; held++ {
		waits = append(waits, w.start(1, func(int) error { return connect("crowd", fmt.Sprint("first", held)) }))
		testkit.Eventually(t, func() error {
			if trips.MostHeld() < held {
				return errors.New("the connect is not sent yet")
			}
			return nil
		})
	}
	waits = append(waits, w.start(rush, func(i int) error { return connect("crowd", fmt.Sprint("queued", i)) }))
	awaitConnects(rush)
	waits = append(waits, w.start(1, func(int) error { return connect("asia", "latecomer") }))
	awaitConnects(rush + 1)

	w.play(`check eu p2 => accepted
		heartbeat eu => alive
		notices eu => recall(p1/1)
		disconnect eu p1 conn=1 +transfer => stale`)

	// From here on, the first round trip of the queued connects is the last that each sender makes.
	releaseQueued := trips.Hold("queued")
	defer releaseQueued()
	release()
	testkit.Eventually(t, func() error {
		if scripts, _ := trips.Count("latecomer"); scripts == 0 {
			return errors.New("another shard's connect waits behind the rush")
		}
		return nil
	})
	releaseQueued()
	for _, wait := range waits {
		wait()
	}
}

func TestClusterTakesOneScriptForEachMaster(t *testing.T) {
	t.Parallel()
	cluster := testkit.RedisCluster(t)
	trips := &testkit.Trips{}
	client := dial(t, cluster.URL())
	client.AddHook(trips)
	w := worldOn(t, client)
	rpc := int32(0)
	// Each player calls twice in one batch.
	checkAll := func() (scripts int) {
		t.Helper()
		const players = 100
		rpc++
		attempts := append(attemptsOf(players), attemptsOf(players)...)
		for i := range attempts {
			attempts[i].RPCID = rpc
		}
		trips.Reset()
		for i, result := range w.open(attempts...) {
			if wanted := []ratestore.Outcome{ratestore.Accepted, ratestore.Limited}[i/players]; result.Outcome != wanted {
				t.Errorf("attempt %d got %+v", i, result)
			}
		}
		scripts, _ = trips.Count("")
		return scripts
	}
	w.play("tend 1s")
	if scripts := checkAll(); scripts != len(cluster.Masters) {
		t.Errorf("a batch took %d scripts", scripts)
	}

	// This slot is not the first of its script, so Redis does not redirect that.
	migration, err := cluster.BeginMigration(w.ctx, fmt.Sprintf("{%02d}", bucketOf("p20")))
	testkit.Must(t, err)
	_, err = migration.MoveKeys(w.ctx, 1)
	testkit.Must(t, err)
	trips.Reset()
	wait := w.start(1, func(int) error {
		checkAll()
		return nil
	})
	testkit.Eventually(t, func() error {
		if _, count := trips.Count(":p:p20 "); count < 3 {
			return errors.New("the moving slot is not retried yet")
		}
		return nil
	})
	testkit.Must(t, migration.Finish(w.ctx))
	wait()
	w.play("check eu p20 rpc=1 => limited ...\ncheck eu p20 rpc=2 => limited ...")

	testkit.Eventually(t, func() error {
		w.play("tend 1ms")
		if scripts := checkAll(); scripts != len(cluster.Masters) {
			return fmt.Errorf("after the move, a batch takes %d scripts", scripts)
		}
		return nil
	})
}

func TestShardedRedisGetsAScriptForEachSlot(t *testing.T) {
	t.Parallel()
	// A cluster of one master refuses keys of several slots, and a plain client sees one endpoint.
	server := testkit.Redis(t, "--cluster-enabled", "yes", "--cluster-port", fmt.Sprint(testkit.Ports(t).Base))
	testkit.Must(t, server.Do(t.Context(), "CLUSTER", "ADDSLOTSRANGE", 0, 16383).Err())
	testkit.Must(t, server.AwaitReply(testkit.Context(t), "cluster_state:ok", "CLUSTER", "INFO"))
	client := redis.NewClient(&redis.Options{Addr: server.Address()})
	defer func() { _ = client.Close() }()
	store := connstate.NewRedis(luarun.Sharded(client), connstate.Config{Timeout: longTimeout})

	_, err := store.Tend(t.Context())
	testkit.Must(t, errors.Join(err, store.Full(t.Context())))
	results := make([]ratestore.Result, 100)
	store.Open(t.Context(), attemptsOf(len(results)), results)
	for _, result := range results {
		testkit.Must(t, result.Err)
	}
	finish, err := store.FinishMission(t.Context(), "eu", "")
	if finish.Cleared != len(results) {
		t.Errorf("cleared %d: %v", finish.Cleared, err)
	}
}

// A breaker fails each round trip with its next error, and with the last from then on.
type breaker struct {
	testkit.Trips
	errs  []error
	tries atomic.Int64
}

func (b *breaker) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(context.Context, []redis.Cmder) error {
		return b.errs[min(int(b.tries.Add(1)), len(b.errs))-1]
	}
}

func TestKnownOutageEndsTheRetries(t *testing.T) {
	t.Parallel()
	lost := errors.New("the reply was lost")
	for _, errs := range [][]error{{luarun.ErrDown}, {lost, luarun.ErrDown}} {
		hook := &breaker{errs: errs}
		client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:0"})
		client.AddHook(hook)
		err := worldOn(t, client).open(attemptsOf(1)...)[0].Err
		// ErrDown must not hide that an earlier try may have run.
		if !strings.HasPrefix(err.Error(), errs[0].Error()) || int(hook.tries.Load()) != len(errs) {
			t.Errorf("after %v, %d tries ended with %v", errs, hook.tries.Load(), err)
		}
		testkit.Must(t, client.Close())
	}
}

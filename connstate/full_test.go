package connstate_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/ratestore"
)

func TestFullRedisTakesWhatFreesMemory(t *testing.T) {
	t.Parallel()
	w, _ := watchedWorld(t)
	w.play(`
		heartbeat eu mission=m1 => alive
		heartbeat us mission=m1 => alive
		heartbeat dead mission=m1 => alive
		connect eu leaves conn=1 => new
		connect eu moves conn=1 +local => new
		connect eu owes conn=1 +local => new
		connect us owes conn=2 +local => moved from=eu pending
		connect eu stays conn=1 +local claim=A,B => new send=A,B
		check eu stays id=c1 => accepted blind
		check eu stays rpc=2 => accepted blind
		check eu held => accepted
		connect dead p1 => new
		connect asia p2 => new
		connect quiet p3 => new`)
	testkit.Must(t, w.Full(w.ctx))
	testkit.Must(t, w.client.ConfigSet(w.ctx, "maxmemory", "1").Err())
	if err := w.Full(w.ctx); !errors.Is(err, luarun.ErrFull) {
		t.Errorf("a full store says %v", err)
	}
	_, err := w.LeaveProbe(w.ctx)
	testkit.Must(t, err)

	// A connect, and a check that changes the holder, begin with a write that Redis always allows.
	w.play(strings.ReplaceAll(`
		connect eu newcomer => FULL
		check eu newcomer => FULL
		check us held rpc=2 => FULL
		claim eu stays C => FULL
		mark_sent eu stays C => FULL
		opened eu stays conn=1 carry=3//1h => FULL
		locate - newcomer => nowhere`, "FULL", "error: Redis is full (maxmemory)..."))
	w.play(`
		disconnect eu leaves conn=1 => cleared
		disconnect eu moves conn=1 +transfer carry=1//1s => in_transit
		notices eu => recall(owes/1)
		disconnect eu owes conn=1 +transfer carry=1//1s => stale
		notices eu
		take_back eu stays id=c1
		release eu stays A => ok
		should_send eu stays A => send
		lift - stays B +all => intervals=1 marks=1 holder=eu
		notices eu => lift(stays/1,0/)
		finish asia => cleared=1
		tend 50s
		heartbeat eu mission=m1 => alive
		heartbeat us mission=m2 => alive new_mission(us/m1,cleared=1)
		tend 42s => timeout(dead/m1,cleared=1)
		finish_all => cleared=3
		notices eu => finished(stays/1)`)

	testkit.Must(t, w.client.ConfigSet(w.ctx, "maxmemory", "0").Err())
	testkit.Must(t, w.Full(w.ctx))
	w.play("connect us moves conn=2 +local => moved from=eu")
}

func TestOneFullMasterRefusesOnlyItsOwnPlayers(t *testing.T) {
	t.Parallel()
	cluster := testkit.RedisCluster(t)
	w := worldOn(t, dial(t, cluster.URL()))
	w.play("tend 1s")
	testkit.Must(t, cluster.Masters[2].Do(w.ctx, "CONFIG", "SET", "maxmemory", "1").Err())
	if err := w.Full(w.ctx); !errors.Is(err, luarun.ErrFull) {
		t.Errorf("the store says %v", err)
	}
	attempts := attemptsOf(100)
	fullLanes := map[int]bool{}
	for i, result := range w.open(attempts...) {
		if errors.Is(result.Err, luarun.ErrFull) {
			fullLanes[w.Lane(&attempts[i])] = true
		} else if result.Outcome != ratestore.Accepted {
			t.Fatalf("%s got %+v", attempts[i].Identity, result)
		}
	}
	if len(fullLanes) != 1 {
		t.Errorf("these lanes are full: %v", fullLanes)
	}
}

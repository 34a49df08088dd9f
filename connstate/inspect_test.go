package connstate_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/ratestore"
)

func (w *world) wantPlayer(identity, want string) {
	w.t.Helper()
	player, err := w.Inspect(w.ctx, identity)
	got := fmt.Sprintf("{%s %s %s %s %v %v %v}", player.Presence, player.Holder, player.Connection, player.Mission, player.HeldFor, player.Marks, player.Intervals)
	if err != nil || got != want {
		w.t.Fatalf("%s is %s (%v), want %s", identity, got, err, want)
	}
}

func (w *world) wantLifted(request connstate.Lift, intervals, marks int) {
	w.t.Helper()
	if got, err := w.Lift(w.ctx, request); err != nil || got != (connstate.Lifted{Intervals: intervals, Marks: marks}) {
		w.t.Fatalf("%+v lifted %+v (%v)", request, got, err)
	}
}

func TestInspectFollowsAStay(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		w.wantPlayer("nobody", "{offline    0s [] []}")
		w.play(`
			check eu p1 rpc=1 for=1s => accepted
			check eu p1 rpc=-2 target=crate method=Open for=1m burst=2 +per_shard => accepted
			check eu p1 rpc=3 +survives => accepted
			wait 2s`)
		const intervals = "[{{3   } 59m58s true} {{-2 crate Open eu} 58s false}]"
		w.wantPlayer("p1", "{held eu   2s [] "+intervals+"}")
		w.play("connect us p1 conn=c1 mission=m1 claim=B,A => new send=B,A")
		w.wantPlayer("p1", "{connected us c1 m1 0s [A B] "+intervals+"}")
		w.play("disconnect us p1 +transfer => in_transit")
		w.wantPlayer("p1", "{in_transit us c1 m1 0s [A B] "+intervals+"}")
		w.play("wait 2m")
		w.wantPlayer("p1", "{offline    0s [] [{{3   } 57m58s true}]}")
		w.wantLifted(connstate.Lift{Identity: "p1", RPCID: 3}, 1, 0)
		w.wantPlayer("p1", "{offline    0s [] []}")
		w.play("check eu p1 rpc=3 => accepted")
	})
}

func TestLiftRemovesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(_ *testing.T, w *world) {
		w.play(`
			connect eu p1 conn=1 claim=A,B,C => new send=A,B,C
			check eu p1 target=a => accepted
			check eu p1 target=a method=m burst=2 => accepted
			check eu p1 target=ab => accepted
			check eu p1 rpc=2 target=a => accepted
			check eu p1 rpc=3 for=1s => accepted
			wait 1s`)
		first := connstate.Lift{Identity: "p1", RPCID: 1, Target: "a", Module: "A", RequestID: "once"}
		w.wantLifted(first, 2, 1)
		w.play(`
			check eu p1 target=a => accepted
			check eu p1 target=ab => limited ...
			check eu p1 rpc=2 target=a => limited ...
			claim eu p1 A conn=1 => send
			claim eu p1 B conn=1 => ok`)
		w.wantLifted(first, 2, 1) // a repeat, which takes nothing
		w.wantLifted(connstate.Lift{Identity: "p1", RPCID: 1}, 2, 0)
		w.wantLifted(connstate.Lift{Identity: "p2", AllIntervals: true, AllMarks: true}, 0, 0)
		w.wantLifted(connstate.Lift{Identity: "p1", AllMarks: true}, 0, 3)
		w.wantLifted(connstate.Lift{Identity: "p1", AllIntervals: true}, 1, 0)
		w.wantPlayer("p1", "{connected eu 1  1s [] []}")
		w.play("finish eu => cleared=1")
	})
}

func TestLiftTakesExactlyOneKey(t *testing.T) {
	t.Parallel()
	eachBackend(t, []string{inMemory, standalone}, func(_ *testing.T, w *world) {
		w.play(`
			check eu p1 => accepted
			check eu p1 target=t => accepted
			check eu p1 target=t method=m => accepted
			check eu p1 target=t +per_shard => accepted
			check eu p1 target=t method=m +per_shard => accepted
			lift - p1 rpc=1 +no_target +no_method +no_shard => intervals=1 marks=0
			check eu p1 => accepted
			lift - p1 rpc=1 target=t +no_method +no_shard => intervals=1 marks=0
			check eu p1 target=t => accepted
			lift - p1 rpc=1 target=t method=m on=us => intervals=0 marks=0
			lift - p1 rpc=1 target=t method=m on=eu => intervals=1 marks=0
			check eu p1 target=t method=m +per_shard => accepted
			lift - p1 rpc=1 method=m => intervals=2 marks=0`)
	})
}

func TestLiftForEveryone(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		const crowd = 1500 // more than a page
		attempts := make([]ratestore.Attempt, crowd)
		for i := range attempts {
			attempts[i] = attemptOf("w:"+strconv.Itoa(i), "")
		}
		w.mustAccept(attempts)
		w.play(`
			connect eu offline conn=1 => new
			check eu offline +survives => accepted
			check eu offline rpc=2 +survives => accepted
			disconnect eu offline conn=1 => cleared
			connect eu joined conn=1 +local => new
			connect us owes conn=1 +local => new
			connect eu owes conn=2 => ...
			disconnect eu owes conn=2 => cleared`)

		var total connstate.LiftedPage
		for pages := 0; pages == 0 || total.Cursor != ""; pages++ {
			page, err := w.LiftForEveryone(w.ctx, connstate.Lift{RPCID: 1}, total.Cursor)
			testkit.Must(t, err)
			total.Intervals += page.Intervals
			total.Holders = append(total.Holders, page.Holders...)
			total.Cursor = page.Cursor
		}
		if total.Intervals != crowd+1 || fmt.Sprint(slices.Compact(total.Holders)) != "[eu]" {
			t.Errorf("lifted %+v", total)
		}
		w.mustAccept(attempts)
		w.play(`
			check eu offline => accepted
			check eu offline rpc=2 => limited ...
			notices eu => lift(joined/1,1/)
			disconnect us owes conn=1 +transfer carry=1//1h,2//1h => stale
			check eu owes => accepted
			check eu owes rpc=2 => limited ...`)
	})
}

// A lift gives a joined player a second key, which a later page of the same scan may find.
func TestLiftForEveryoneLiftsAJoinedPlayerOnce(t *testing.T) {
	t.Parallel()
	const players = 1000 // their keys fill several pages
	w, _ := watchedWorld(t)
	w.start(players, func(i int) error {
		stay := connstate.Stay{Shard: "eu", Identity: strconv.Itoa(i), Connection: "1"}
		_, err := w.Connect(w.ctx, connstate.Connect{Stay: stay, Local: true})
		return err
	})()
	var total connstate.LiftedPage
	for pages := 0; pages == 0 || total.Cursor != ""; pages++ {
		page, err := w.LiftForEveryone(w.ctx, connstate.Lift{RPCID: 1}, total.Cursor)
		testkit.Must(t, err)
		total.LocalStays += page.LocalStays
		total.Cursor = page.Cursor
	}
	if total.LocalStays != players {
		t.Errorf("%d stays were told", total.LocalStays)
	}
}

func TestFailedLiftForEveryoneReportsWhatItLifted(t *testing.T) {
	t.Parallel()
	w, _ := watchedWorld(t)
	w.play(`
		check eu p1 => accepted
		connect eu p3 conn=1 +local => new`)
	unreadable := fmt.Sprintf("%s:1:{%02d}:p:p2", w.prefix, bucketOf("p2"))
	testkit.Must(t, w.client.HSet(w.ctx, unreadable, "not", "a string").Err())

	page, err := w.LiftForEveryone(w.ctx, connstate.Lift{RPCID: 1}, "")
	if err == nil || page.Intervals != 1 || page.LocalStays != 1 {
		t.Errorf("lifted %+v: %v", page, err)
	}
	w.play(`
		check eu p1 => accepted
		notices eu => lift(p3/1,1/)`)
}

func TestLiftMakesRoomAtTheLimit(t *testing.T) {
	t.Parallel()
	eachBackend(t, []string{inMemory, standalone}, func(t *testing.T, w *world) {
		var attempts []ratestore.Attempt
		for i := range ratestore.MaxOpen {
			attempts = append(attempts, attemptOf("p1", strconv.Itoa(i)))
		}
		w.mustAccept(attempts)
		w.play("check eu p1 target=more => too_many")
		w.wantLifted(connstate.Lift{Identity: "p1", RPCID: 1, Target: "7"}, 1, 0)
		w.play(`
			check eu p1 target=8 => limited ...
			check eu p1 target=more => accepted
			check eu p1 target=7 => too_many`)
		if player, err := w.Inspect(w.ctx, "p1"); err != nil || len(player.Intervals) != ratestore.MaxOpen {
			t.Errorf("%d intervals, %v", len(player.Intervals), err)
		}
	})
}

func TestCensusCountsWhatEachShardHolds(t *testing.T) {
	t.Parallel()
	eachBackend(t, allBackends, func(t *testing.T, w *world) {
		for i := range 100 {
			w.play(fmt.Sprintf("connect eu p%d => new", i))
		}
		w.play(`
			connect us p1 => moved from=eu
			disconnect eu p2 +transfer => in_transit
			check asia p100 => accepted
			connect gone p101 => new
			disconnect gone p101 => cleared`)
		counts, err := w.Census(w.ctx)
		testkit.Must(t, err)
		if got := fmt.Sprint(counts); got != "map[asia:1 eu:98 us:1]" {
			t.Error(got)
		}
	})
}

package client_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// A transcript notes callbacks in the order in which they run.
type transcript []string

func (tr *transcript) note(name string) func(client.Verdict) {
	return func(verdict client.Verdict) { *tr = append(*tr, name+":"+string(verdict.Reason)) }
}

func (g *game) pumpUntil(tr *transcript, count int) {
	g.t.Helper()
	testkit.Eventually(g.t, func() error {
		g.Pump()
		if len(*tr) < count {
			return fmt.Errorf("%d of %d callbacks have run", len(*tr), count)
		}
		return nil
	})
}

func TestSubmitKeepsEachRPCsOrderAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, proxy := behindProxy(t, address, client.Config{})
	player := eu.join("p1")
	proxy.Set(rig.Fault{HoldReplies: true})
	var got transcript
	call := callAt(reward, player, "a")
	player.Submit(call, got.note("a"))
	call.Target.ID = "b" // the first call is copied
	player.Submit(call, got.note("b"))
	player.Submit(callOf(reward, ""), got.note("no sender"))
	player.Submit(callOf(fire, "p1"), got.note("fire"))
	awaitStored(t, address, "p1", "intervals.1.rpc", "Mod.Reward") // both have left, with no answer between
	eu.Pump()
	if !slices.Equal(got, transcript{"fire:"}) {
		t.Fatalf("got %v", got)
	}
	proxy.Set(rig.Fault{})
	eu.pumpUntil(&got, 4)
	player.Submit(callOf(reward, ""), got.note("at once"))
	if !slices.Equal(got, transcript{"fire:", "a:", "b:", "no sender:sender_missing", "at once:sender_missing"}) {
		t.Errorf("got %v", got)
	}
}

func TestAFloodStaysOnTheShard(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	player := eu.join("p1")
	const flood = 1000
	for id, burst := range map[int32]int{reward: 1, spin: 10} {
		var got transcript
		for round := 1; round <= 2; round++ {
			for range flood {
				player.Submit(callOf(id, "p1"), got.note(""))
			}
			eu.pumpUntil(&got, round*flood)
		}
		for range flood {
			got.note("")(eu.Check(t.Context(), callOf(id, "p1")))
		}
		others := slices.DeleteFunc(got, func(line string) bool { return line == ":rate_limited" })
		if !slices.Equal(others, slices.Repeat(transcript{":"}, burst)) {
			t.Errorf("RPC %d: beside rate_limited, got %v", id, others)
		}
	}
	if judged := testnode.Metric(t, address, "verdicts_total", `reason="rate_limited"`); judged == 0 || judged > flood/4 {
		t.Errorf("the node refused %v calls", judged)
	}
}

func TestARememberedRefusalYieldsToARetryAndToALift(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	try(t, eu.join("p1"), fire, "")
	named := callOf(reward, "p1")
	named.CallID = "mine"
	check(t, eu.Client, named, "")
	check(t, eu.Client, callOf(reward, "p1"), registry.RateLimited)
	check(t, eu.Client, named, "")
	lift(t, address, "p1", reward)
	lift(t, address, "p1", fire)
	awaitAccepted(t, eu.Client, callOf(fire, "p1")) // so both lifts have come
	check(t, eu.Client, callOf(reward, "p1"), "")
}

func TestWithoutPumpCallbacksAreBoundedAndNoneIsLost(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	player := eu.join("p1")
	var got transcript
	const calls, mayWait = 3000, 1024
	for i := range calls {
		player.Submit(callAt(reward, player, strconv.Itoa(i)), got.note(""))
	}
	if !slices.Equal(got, slices.Repeat(transcript{":unavailable"}, calls-mayWait)) {
		t.Errorf("%d callbacks ran at once", len(got))
	}
	player.Submit(callOf(spin, "p1"), got.note("another RPC"))
	if len(got) != calls-mayWait {
		t.Errorf("another RPC found no room: %s", got[len(got)-1])
	}
	eu.Close()
	eu.Pump()
	if len(got) != calls+1 {
		t.Errorf("%d callbacks for %d calls", len(got), calls+1)
	}
}

func TestACallbackMayUseTheClientOrPanic(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	player := eu.join("p1")
	var got transcript
	player.Submit(callOf(reward, "p1"), func(client.Verdict) {
		eu.Pump()
		player.Leave()
		panic("the game's bug")
	})
	player.Submit(callOf(reward, ""), got.note("next"))
	testkit.Eventually(t, func() (err error) {
		defer func() {
			if recover() == nil {
				err = fmt.Errorf("no panic yet, and %v", got)
			}
		}()
		eu.Pump()
		return nil
	})
	eu.pumpUntil(&got, 1)
}

package client_test

import (
	"errors"
	"fmt"
	"iter"
	"net/http"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestMarksAreSetAndTakenBack(t *testing.T) {
	t.Parallel()
	shard, ctx := dial(t, client.Config{Servers: []string{startTestNode(t)}}), testkit.Context(t)
	stay := connect(t, shard, "p", client.Arrived)
	shouldSend := func(wanted bool) {
		t.Helper()
		if got, err := shard.ShouldSend(ctx, stay, "Mod"); got != wanted || err != nil {
			t.Fatalf("ShouldSend: %v (%v), want %v", got, err, wanted)
		}
	}
	broken := errors.New("the send failed")
	if sent, err := shard.SendOnce(ctx, stay, "Mod", func() error { return broken }); sent || !errors.Is(err, broken) {
		t.Fatalf("a failed send: %v, %v", sent, err)
	}
	shouldSend(true)
	testkit.Must(t, shard.MarkSent(ctx, stay, "Mod"))
	lost, err := shard.Claim(ctx, stay, "Mod")
	testkit.Must(t, errors.Join(err, shard.Release(ctx, lost)))
	shouldSend(false) // the loser of a claim cannot take the mark back
	testkit.Must(t, shard.Unmark(ctx, stay, "Mod"))
	shouldSend(true)

	connect(t, shard, "p", client.Reconnected)
	if claim, err := shard.Claim(ctx, stay, "Mod"); claim.Won || !claim.Stale {
		t.Errorf("a claim for the earlier stay: %+v, %v", claim, err)
	}
}

func TestNewRunFinishesTheLastOnesMission(t *testing.T) {
	t.Parallel()
	settings := client.Config{Servers: []string{startTestNode(t)}}
	crashed := dial(t, settings)
	connect(t, crashed, "p", client.Arrived)
	crashed.Close()

	shard := dial(t, settings)
	for range 2 { // and it goes on after finishing its own
		connect(t, shard, "p", client.Arrived)
		if cleared, err := shard.FinishMission(testkit.Context(t)); cleared != 1 {
			t.Fatalf("%d cleared (%v), want 1", cleared, err)
		}
	}
}

func subscribe(t *testing.T, shard *client.Client) func() (client.Event, error, bool) {
	t.Helper()
	events, err := shard.Events(testkit.Context(t))
	testkit.Must(t, err)
	next, stop := iter.Pull2(events)
	t.Cleanup(stop)
	return next
}

func TestTimedOutShardConnectsItsPlayersAgain(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{Store: connstate.Config{ShardTimeout: 2 * time.Second}}).Address()
	proxy := testkit.Proxy(t, testnode.GRPCAddress(t, address))
	eu := dial(t, client.Config{GRPCServers: []string{proxy.Address()}, HeartbeatInterval: 50 * time.Millisecond})
	us := dial(t, client.Config{Servers: []string{address}, Shard: "us", HeartbeatInterval: -1})
	for _, identity := range []string{"stays", "moves on", "left"} {
		connect(t, eu, identity, client.Arrived)
	}
	testkit.Must(t, errorOf(eu.Disconnect(testkit.Context(t), client.Stay{Identity: "left"})))

	next := subscribe(t, us)
	proxy.Set(rig.Fault{Refuse: true})
	for {
		event, _, open := next()
		if !open {
			t.Fatal("the shard was not timed out")
		}
		if event.Cause == "timeout" {
			break
		}
	}
	connect(t, us, "moves on", client.Arrived)
	const heartbeats = `operation="Heartbeat"`
	before := testnode.Metric(t, address, "requests_total", heartbeats)
	proxy.Set(rig.Fault{})
	awaitMetric(t, address, before+2, "requests_total", heartbeats) // the second follows the connects

	// A request is stale if another shard has the identity connected.
	for identity, heldByEU := range map[string]string{"stays": "true", "moves on": "false", "left": "false"} {
		testnode.Post(t, address, "/v1/marks/should-send", fmt.Sprintf(`{"shard": "us", "identity": %q, "module": "Mod"}`, identity)).
			Want(t, http.StatusOK, "stale", heldByEU)
	}
}

func TestEventsArriveAndGoOnAfterAGap(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	proxy := testkit.Proxy(t, testnode.GRPCAddress(t, address))
	listener := dial(t, client.Config{GRPCServers: []string{proxy.Address()}, Shard: "lobby"})
	eu, us := dial(t, client.Config{Servers: []string{address}}), dial(t, client.Config{Servers: []string{address}, Shard: "us", Mission: "m1"})
	next, ctx := subscribe(t, listener), testkit.Context(t)
	want := func(wanted client.Event) {
		t.Helper()
		if got, err, _ := next(); got != wanted {
			t.Fatalf("got %+v (%v), want %+v", got, err, wanted)
		}
	}

	stay := connect(t, eu, "p", client.Arrived)
	testkit.Must(t, errorOf(eu.Transfer(ctx, stay)))
	want(client.Event{Kind: client.EventDisconnect, Node: "n1", Shard: "eu", Stay: stay, Transfer: true})
	stay = connect(t, us, "p", client.Moved)
	want(client.Event{Kind: client.EventMove, Node: "n1", Shard: "us", Mission: "m1", Stay: stay, FromShard: "eu"})
	testkit.Must(t, errorOf(us.FinishMission(ctx)))
	want(client.Event{Kind: client.EventMissionFinish, Node: "n1", Shard: "us", Mission: "m1", Cleared: 1, Cause: "request"})

	proxy.Cut()
	if event, err, _ := next(); err == nil {
		t.Fatalf("got %+v, want an error for the gap", event)
	}
	resumed := make(chan client.Event, 1)
	go func() {
		event, _, _ := next()
		resumed <- event
	}()
	testkit.Eventually(t, func() error {
		testkit.Must(t, errorOf(us.FinishMission(ctx)))
		if len(resumed) == 0 {
			return errors.New("no event after the gap")
		}
		return nil
	})
	if event := <-resumed; event.Kind != client.EventMissionFinish {
		t.Errorf("after the gap: %+v", event)
	}
}

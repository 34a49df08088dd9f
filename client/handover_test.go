package client_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

func TestCallsWithAnIntervalWaitForTheArrival(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	held, release := eu.hold(afterNode, hasConnect)
	player := eu.Join("p1", client.ConnectOptions{Claim: []string{"Mod"}})
	next(t, held)
	if verdict := try(t, player, fire, registry.Arriving); verdict.RetryAfter <= 0 {
		t.Errorf("no retry time: %v", verdict)
	}
	try(t, player, ping, "")
	if _, err := player.Arrival(); err == nil {
		t.Error("an arrival before the answer")
	}
	release()
	arrival := arrived(t, player)
	if arrival.Outcome != client.Arrived || arrival.Handover != client.HandoverNone || arrival.Stay != player.Stay() || !slices.Equal(arrival.Send, []string{"Mod"}) {
		t.Errorf("got %+v", arrival)
	}
	if try(t, player, fire, "").Degraded {
		t.Error("degraded")
	}
}

func TestAConnectReplyAfterTheEndIsIgnored(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	held, release := eu.hold(afterNode, hasConnect)
	player := eu.Join("p1", client.ConnectOptions{})
	next(t, held)
	player.Transfer()
	<-player.Ready()
	awaitStored(t, address, "p1", "state", "in_transit")
	release()
	eu.join("p2")
	eu.Close() // which waits for the reply to be handled
	try(t, player, fire, registry.NotHolder)
	try(t, player, ping, registry.NotHolder)
	if _, err := player.Arrival(); err == nil {
		t.Error("the reply was taken")
	}
}

func TestAConnectThatItsDisconnectOvertakesLeavesNobodyBehind(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	held, release := eu.hold(beforeNode, hasConnect)
	early := eu.Join("p1", client.ConnectOptions{})
	next(t, held)
	_, err := eu.Transfer(testkit.Context(t), early.Stay())
	testkit.Must(t, err)
	player := us.join("p1")
	release()
	awaitStored(t, address, "p1", "connection", player.Stay().Connection)
}

func TestEveryAttemptOfADisconnectCarriesTheTimeLeft(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	player := eu.join("p1")
	try(t, player, loot, "")
	tries := make(chan int64, 2)
	var failed atomic.Bool
	eu.onBatch(func(request *api.PlayerBatchRequest, send func() error) error {
		if !hasDisconnect(request) {
			return errDown // so that only the disconnect can bring the interval
		}
		carried := request.GetDisconnects()[0].GetIntervals()
		if len(carried) == 0 {
			return send() // it answers a recall that came after the stay had gone
		}
		tries <- carried[0].GetLeftMs()
		if !failed.Swap(true) {
			eu.advance(20 * time.Minute)
			return errDown
		}
		return send()
	})
	player.Transfer()
	try(t, player, loot, registry.NotHolder)
	first, second := next(t, tries), next(t, tries)
	if first != 3_600_000 || second != 2_400_000 {
		t.Errorf("the tries had %d and %d ms left", first, second)
	}
	if verdict := try(t, us.join("p1"), loot, registry.RateLimited); verdict.RetryAfter < 39*time.Minute {
		t.Errorf("got %v", verdict)
	}
}

func TestAnOverlappingMoveRecallsTheOldStay(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	old := eu.join("p1")
	try(t, old, fire, "")
	moved := us.Join("p1", client.ConnectOptions{})
	if arrival := arrived(t, moved); arrival.Outcome != client.Moved || arrival.Handover != client.HandoverComplete {
		t.Errorf("got %+v", arrival)
	}
	try(t, moved, fire, registry.RateLimited)
	us.advance(2 * time.Second)
	try(t, moved, fire, "")

	if notice := eu.awaitNotice(client.NoticeRecalled); notice.Player != old || notice.Stay != old.Stay() {
		t.Errorf("got %+v", notice)
	}
	try(t, old, ping, registry.NotHolder)
	check(t, eu.Client, callOf(reward, "p1"), registry.NotHolder)
	old.Leave() // which must not log the player out of us
	check(t, eu.Client, callOf(ping, "p1"), "")
	awaitStored(t, address, "p1", "holder", "us")
}

func TestManyPlayersMoveAtOnce(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	joinAll := func(g *game, wanted registry.Reason) {
		players := make([]*client.Player, 600) // more than one batch, and than may wait alone
		for i := range players {
			players[i] = g.Join(fmt.Sprint("p", i), client.ConnectOptions{})
		}
		for _, player := range players {
			arrived(t, player)
			try(t, player, loot, wanted)
		}
	}
	joinAll(eu, "")
	joinAll(us, registry.RateLimited)
}

func TestAMissedHandoverIsReportedAndTheRecallStillComes(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{Store: connstate.Config{HandoverWait: 50 * time.Millisecond}}).Address()
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	try(t, eu.join("p1"), loot, "")
	awaitStored(t, address, "p1", "intervals.0.rpc", "Mod.Loot")
	eu.onBatch(failEveryBatch)
	player := us.Join("p1", client.ConnectOptions{})
	if arrival := arrived(t, player); arrival.Handover != client.HandoverMissed {
		t.Errorf("got %+v", arrival)
	}
	us.awaitNotice(client.NoticeHandoverMissed)
	try(t, player, loot, registry.RateLimited) // it was written behind
	eu.awaitNotice(client.NoticeRecalled)
}

func TestARecallOfAnUnknownStayIsAnswered(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	eu.join("other")
	testnode.Post(t, address, "/v1/players/connect", `{"shard": "eu", "identity": "p1", "connection": "c1", "local": true}`).Want(t, http.StatusOK)
	arrival, err := us.Connect(testkit.Context(t), "p1", client.ConnectOptions{})
	if err != nil || arrival.Handover != client.HandoverComplete {
		t.Errorf("got %+v, %v", arrival, err)
	}
}

func TestAReconnectKeepsTheIntervals(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	old := eu.join("p1")
	try(t, old, fire, "")
	if same := eu.Join("p1", client.ConnectOptions{Connection: old.Stay().Connection}); same != old {
		t.Error("a second stay under one connection")
	}
	again := eu.Join("p1", client.ConnectOptions{})
	try(t, old, ping, registry.NotHolder)
	if arrival := arrived(t, again); arrival.Outcome != client.Reconnected || arrival.Handover != client.HandoverNone {
		t.Errorf("got %+v", arrival)
	}
	try(t, again, fire, registry.RateLimited)

	old.Leave() // too late to matter
	for range 5 {
		again = eu.Join("p1", client.ConnectOptions{})
	}
	arrived(t, again)
	try(t, again, fire, registry.RateLimited)
	awaitStored(t, address, "p1", "connection", again.Stay().Connection)
}

func TestARejoinWaitsForTheDisconnectOfTheEarlierStay(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	for identity, wanted := range map[string]registry.Reason{"transfers": registry.RateLimited, "leaves": ""} {
		player := eu.join(identity)
		try(t, player, loot, "")
		held, release := eu.hold(beforeNode, hasDisconnect)
		if wanted == "" {
			player.Leave()
		} else {
			player.Transfer()
		}
		next(t, held)
		player = eu.Join(identity, client.ConnectOptions{})
		eu.join("behind-" + identity)
		if _, err := player.Arrival(); err == nil {
			t.Error("the connect overtook the disconnect")
		}
		release()
		arrived(t, player)
		try(t, player, loot, wanted)
	}
}

func TestTransferDisconnectAndConnectEndAJoinedStay(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	ctx := testkit.Context(t)
	player := eu.join("p1")
	try(t, player, loot, "")
	if outcome, err := eu.Transfer(ctx, client.Stay{Identity: "p1"}); outcome != client.InTransit {
		t.Errorf("got %s, %v", outcome, err)
	}
	try(t, player, ping, registry.NotHolder)

	player = eu.join("p1")
	try(t, player, loot, registry.RateLimited)
	if outcome, err := eu.Disconnect(ctx, player.Stay()); outcome != client.Cleared {
		t.Errorf("got %s, %v", outcome, err)
	}

	player = eu.join("p1")
	arrival, err := eu.Connect(ctx, "p1", client.ConnectOptions{Connection: player.Stay().Connection, Claim: []string{"Mod"}})
	if err != nil || arrival.Outcome != client.Unchanged || len(arrival.Send) != 1 {
		t.Errorf("got %+v, %v", arrival, err)
	}
	try(t, player, loot, "")
	_, err = eu.Connect(ctx, "p1", client.ConnectOptions{})
	testkit.Must(t, err)
	try(t, player, ping, registry.NotHolder)
	check(t, eu.Client, callOf(loot, "p1"), registry.RateLimited) // by the store
}

func TestCloseHandsThePlayersOver(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	try(t, eu.join("p1"), loot, "")
	eu.Close()
	player := us.Join("p1", client.ConnectOptions{})
	if arrival := arrived(t, player); arrival.Handover != client.HandoverNone {
		t.Errorf("got %+v", arrival)
	}
	try(t, player, loot, registry.RateLimited)
	try(t, eu.Join("late", client.ConnectOptions{}), ping, registry.NotHolder)
}

func TestAWriteInFlightUndoesNoLift(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	player := eu.join("p1")
	held, release := eu.hold(beforeNode, hasWrite)
	try(t, player, loot, "")
	try(t, player, fire, "")
	next(t, held)
	lift(t, address, "p1", loot)
	lift(t, address, "p1", fire)
	awaitAccepted(t, eu.Client, callOf(fire, "p1")) // so both lifts have come
	release()

	moved := us.join("p1")
	try(t, moved, loot, "")
	try(t, moved, fire, registry.RateLimited) // opened after its lift
}

func TestALiftForEveryoneTakesOnlyItsKeyFromJoinedPlayers(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	withMethod := callOf(reward, "p1")
	withMethod.Method = "Open"
	withTarget := callAt(reward, eu.join("p1"), "chest")
	lifted := []*registry.Call{callOf(reward, "p1"), callAt(reward, eu.join("p2"), "")}
	for _, call := range append(lifted, withMethod, withTarget) {
		check(t, eu.Client, call, "")
	}
	testnode.Post(t, address, "/v1/players/clear", fmt.Sprintf(`{"everyone": true, "rpc": "%d", "no_target": true, "method": "", "shard": ""}`, reward)).
		Want(t, http.StatusOK, "local_stays", "2", "audited", "true", "cursor", "")
	for _, call := range lifted {
		awaitAccepted(t, eu.Client, call)
	}
	check(t, eu.Client, withMethod, registry.RateLimited)
	check(t, eu.Client, withTarget, registry.RateLimited)
}

func TestAConnectReplyInFlightUndoesNoLift(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	witness := eu.join("witness")
	try(t, witness, fire, "")
	check(t, eu.Client, callOf(loot, "p1"), "")
	held, release := eu.hold(afterNode, hasConnect)
	player := eu.Join("p1", client.ConnectOptions{})
	next(t, held)
	lift(t, address, "p1", loot)
	lift(t, address, "witness", fire)
	awaitAccepted(t, eu.Client, callOf(fire, "witness")) // so both lifts have come
	release()
	arrived(t, player)
	try(t, player, loot, "")
}

func TestACheckThatOvertakesATransferIsDegraded(t *testing.T) {
	t.Parallel()
	eu := newGame(t, startTestNode(t), "eu")
	player := eu.join("p1")
	try(t, player, fire, "")
	held, _ := eu.hold(beforeNode, hasDisconnect)
	player.Transfer()
	next(t, held)
	if verdict := eu.Check(t.Context(), callOf(fire, "p1")); !verdict.Degraded {
		t.Errorf("got %v", verdict)
	}
}

func TestIntervalsThatArriveBetweenTicksCloseNoEarlier(t *testing.T) {
	t.Parallel()
	const tick = 5 * time.Millisecond
	address := startTestNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	for range 2 {
		us.advance(tick)
		us.Pump()
		<-time.After(tick) // the client takes a tick for no longer than the time that really passed
	}
	try(t, eu.join("p1"), loot, "")
	var arrived time.Duration
	us.onConnectReply(func(reply *api.ConnectResponse) {
		for _, open := range reply.GetIntervals() {
			arrived = time.Duration(open.GetLeftMs()) * time.Millisecond
		}
	})
	if left := try(t, us.join("p1"), loot, registry.RateLimited).RetryAfter; left != arrived+tick {
		t.Errorf("%v arrived, and %v are left", arrived, left)
	}
}

// The second stay disconnects before the third connects, so the store passes none of its lifts on.
func TestALiftReachesTheStayThatTookOverTheTable(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	eu := newGame(t, address, "eu")
	try(t, eu.join("witness"), fire, "")
	try(t, eu.join("p1"), fire, "")
	connecting, releaseConnect := eu.hold(afterNode, hasConnect)
	eu.Join("p1", client.ConnectOptions{})
	next(t, connecting)
	disconnecting, releaseDisconnect := eu.hold(beforeNode, hasDisconnect)
	third := eu.Join("p1", client.ConnectOptions{})
	next(t, disconnecting)

	lift(t, address, "p1", fire)
	lift(t, address, "witness", fire)
	awaitAccepted(t, eu.Client, callOf(fire, "witness")) // so both lifts have come
	releaseConnect()
	releaseDisconnect()
	arrived(t, third)
	try(t, third, fire, "")
}

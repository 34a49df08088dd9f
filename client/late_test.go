package client_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

func failEveryBatch(*api.PlayerBatchRequest, func() error) error { return errDown }

func TestACheckThatOvertakesATransferIsDegraded(t *testing.T) {
	t.Parallel()
	eu := newGame(t, patientNode(t), "eu")
	player := eu.join("p1")
	try(t, player, fire, "")
	held, _ := eu.hold(beforeNode, hasDisconnect)
	player.Transfer()
	next(t, held)
	if verdict := eu.Check(t.Context(), callOf(fire, "p1")); !verdict.Degraded {
		t.Errorf("got %v", verdict)
	}
}

func TestAConnectThatWasGivenUpYieldsToANewerStay(t *testing.T) {
	t.Parallel()
	address := patientNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	eu.onBatch(failEveryBatch)
	older := eu.Join("p1", client.ConnectOptions{})
	<-older.Ready()
	newer := us.join("p1")
	// A try that was built before the stay was admitted must not get through.
	eu.onBatch(func(request *api.PlayerBatchRequest, send func() error) error {
		if hasConnect(request) && !request.GetConnects()[0].GetResume() {
			return errDown
		}
		return send()
	})
	eu.awaitNotice(client.NoticeRecalled)
	try(t, older, fire, registry.NotHolder)
	try(t, newer, fire, "")
}

func TestJoinsWithManyClaimsShareABatch(t *testing.T) {
	t.Parallel()
	eu := newGame(t, patientNode(t), "eu")
	eu.onBatch(failEveryBatch)
	var players []*client.Player
	for i := range 500 {
		players = append(players, eu.Join(fmt.Sprint("p", i), client.ConnectOptions{Claim: strings.Split("abcdefghijkl", "")}))
	}
	eu.onBatch(nil)
	for _, player := range players {
		if arrival := arrived(t, player); len(arrival.Send) != 12 {
			t.Fatalf("got %+v", arrival)
		}
	}
}

func TestAJoinThatNoNodeWouldTakeBeginsNoStay(t *testing.T) {
	t.Parallel()
	eu := newGame(t, patientNode(t), "eu")
	for _, options := range []client.ConnectOptions{{Aliases: strings.Split("abcdefghi", "")}, {Claim: []string{""}}} {
		player := eu.Join("p1", options)
		testkit.Must(t, reasonIs(first(player.TryCheck(callOf(fire, "p1"))), registry.InvalidCall))
	}
}

func TestIntervalsThatArriveBetweenTicksCloseNoEarlier(t *testing.T) {
	t.Parallel()
	const tick = 50 * time.Millisecond
	address := patientNode(t)
	eu, us := newGame(t, address, "eu"), newGame(t, address, "us")
	for range 2 {
		us.advance(tick)
		us.Pump()
		<-time.After(tick) // the game's own pace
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

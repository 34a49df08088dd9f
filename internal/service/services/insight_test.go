package services

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

// startWithRefusals returns a node on which p1, also known as Ada, was refused twice, and p2 once.
func startWithRefusals(t *testing.T) *testNode {
	t.Helper()
	node := startNode(t)
	_, err := node.Players.Connect(t.Context(), &api.ConnectRequest{Shard: "eu", Identity: "p1", Aliases: []string{"Ada"}})
	testkit.Must(t, err)
	heal := newCall(healID, "p1")
	node.check(t, heal, heal, heal, newCall(7, "p2"))
	return node
}

func TestPlayerIsFoundByAlias(t *testing.T) {
	t.Parallel()
	reply, err := startWithRefusals(t).Insight.GetPlayer(t.Context(), &api.GetPlayerRequest{Player: "Ada"})
	testkit.Must(t, err)
	if len(reply.GetPlayers()) != 1 {
		t.Fatalf("got %v", reply)
	}
	player := reply.GetPlayers()[0]
	if player.GetHolder() != "eu" || len(player.GetIntervals()) != 1 || len(player.GetRefusals()) != 1 || player.GetRefusals()[0].GetCount() != 2 {
		t.Errorf("got %v", player)
	}
}

func TestTopPutsTheMostRefusedFirst(t *testing.T) {
	t.Parallel()
	reply, err := startWithRefusals(t).Insight.Top(t.Context(), &api.TopRequest{})
	testkit.Must(t, err)
	var got []string
	for _, offender := range reply.GetPlayers() {
		got = append(got, fmt.Sprint(offender.GetIdentity(), " ", offender.GetRefused(), " ", offender.GetMostly().GetReason()))
	}
	if want := []string{"p1 2 rate_limited", "p2 1 unregistered"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTailFilters(t *testing.T) {
	t.Parallel()
	node := startWithRefusals(t)
	for request, want := range map[*api.TailRequest]int{
		{}:                       3,
		{Player: "Ada"}:          2,
		{Kinds: "connect, move"}: 1,
		{Rpc: "Game.Heal"}:       1,
		{Reason: "unregistered"}: 1,
		{Shard: "us"}:            0,
	} {
		request.Backlog = 10
		reply, err := node.Insight.Tail(t.Context(), request)
		testkit.Must(t, err)
		if len(reply.GetEntries()) != want {
			t.Errorf("%v: got %v, want %d entries", request, reply.GetEntries(), want)
		}
	}
	for _, request := range []*api.TailRequest{{Kinds: "gossip"}, {Reason: "rude"}, {Cursor: "x"}} {
		_, err := node.Insight.Tail(t.Context(), request)
		wantCode(t, err, api.CodeInvalidArgument)
	}
}

func TestTrafficWithOffendersAndAllRPCs(t *testing.T) {
	t.Parallel()
	node := startWithRefusals(t)
	many := registry.Module{Name: "Many", Range: &registry.Range{Min: 2000, Max: 2999}}
	var calls []*api.Call
	for i := range int32(200) {
		many.RPCs = append(many.RPCs, registry.Definition{Name: fmt.Sprint("Call", i), ID: 2000 + i, Direction: registry.ClientToServer})
		calls = append(calls, newCall(2000+i, "p3"))
	}
	_, err := node.Catalog.Apply(t.Context(), &api.ApplyRequest{Modules: api.FromManifest(registry.Manifest{Modules: []registry.Module{many}})})
	testkit.Must(t, err)
	node.check(t, calls...)

	for request, want := range map[*api.TrafficRequest]string{
		{}:                            "200 true 0",
		{AllRpcs: true, Offenders: 1}: "202 false 1",
	} {
		reply, err := node.Insight.Traffic(t.Context(), request)
		testkit.Must(t, err)
		if got := fmt.Sprint(len(reply.GetRpcs()), reply.GetTruncated(), len(reply.GetOffenders())); got != want {
			t.Errorf("%v: got %s, want %s", request, got, want)
		}
	}
	for _, request := range []*api.TrafficRequest{{Offenders: 101}, {Offenders: -1}, {Offenders: 1, Rpc: "Game.Heal"}} {
		_, err := node.Insight.Traffic(t.Context(), request)
		wantCode(t, err, api.CodeInvalidArgument)
	}
}

package services

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/players"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestConnectWaitsForTheRecalledStaysIntervals(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	ctx := testkit.Context(t)
	_, err := node.Players.Connect(ctx, &api.ConnectRequest{Shard: "eu", Identity: "p1", Connection: "c1", Local: true})
	testkit.Must(t, err)
	arrived := make(chan *api.ConnectResponse, 1)
	go func() {
		reply, _ := node.Players.Connect(ctx, &api.ConnectRequest{Shard: "us", Identity: "p1", Connection: "c2", Local: true})
		arrived <- reply
	}()

	testkit.Eventually(t, func() error {
		reply, err := node.Players.Sync(ctx, &api.SyncRequest{Shard: "eu", Cursor: "0", WaitMs: 8000})
		if recalls := reply.GetRecalls(); err == nil && (len(recalls) != 1 || recalls[0].GetConnection() != "c1") {
			return fmt.Errorf("the recalls are %v", recalls)
		}
		return err
	})
	_, err = node.Players.Disconnect(ctx, &api.DisconnectRequest{
		Shard: "eu", Identity: "p1", Connection: "c1", Transfer: true,
		Intervals: []*api.OpenInterval{{RpcId: healID, LeftMs: 3_600_000}},
	})
	testkit.Must(t, err)
	reply := <-arrived
	if reply.GetHandover() != "complete" || len(reply.GetIntervals()) != 1 || reply.GetIntervals()[0].GetRpc() != "Game.Heal" {
		t.Errorf("the new shard heard %v", reply)
	}
	node.wantMetrics(t, `handovers_total{outcome="complete"} 1`)
}

func TestBadItemOfABatchFailsAlone(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	reply, err := node.Players.PlayerBatch(t.Context(), &api.PlayerBatchRequest{
		Shard:     "eu",
		Connects:  []*api.ConnectRequest{{Identity: "p1"}, {Identity: "p2", Shard: "us"}, {}, {Identity: "p3"}},
		TakeBacks: []*api.TakeBack{{Identity: "p1", RpcId: 7, CallId: "x"}},
	})
	testkit.Must(t, err)
	var got []string
	for _, connect := range reply.GetConnects() {
		got = append(got, connect.GetOutcome())
	}
	for _, failure := range reply.GetFailures() {
		got = append(got, fmt.Sprintf("%s[%d] %s", failure.GetList(), failure.GetIndex(), failure.GetError().GetCode()))
	}
	want := []string{"new", "", "", "new", "connects[1] invalid_argument", "connects[2] invalid_argument", "take_backs[0] not_found"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachWayOfClearingAPlayerLetsALimitedCallPass(t *testing.T) {
	t.Parallel()
	for name, clearPlayer := range map[string]func(context.Context, *players.Service) (any, error){
		"lift": func(ctx context.Context, s *players.Service) (any, error) {
			return s.ClearPlayer(ctx, &api.ClearPlayerRequest{Identity: "p1", Rpc: "Game.Heal"})
		},
		"disconnect": func(ctx context.Context, s *players.Service) (any, error) {
			return s.Disconnect(ctx, &api.DisconnectRequest{Shard: "eu", Identity: "p1"})
		},
		"mission finish": func(ctx context.Context, s *players.Service) (any, error) {
			return s.FinishMission(ctx, &api.FinishMissionRequest{Shard: "eu"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := startNode(t)
			heal := newCall(healID, "p1")
			node.check(t, heal)
			// A flood makes the node cache the refusal, and clearing must drop that too.
			for range 20 {
				if node.check(t, heal)[0].GetAccepted() {
					t.Fatal("a second call passed")
				}
			}
			_, err := clearPlayer(t.Context(), node.Players)
			testkit.Must(t, err)
			if verdict := node.check(t, heal)[0]; !verdict.GetAccepted() {
				t.Errorf("got %v", verdict)
			}
		})
	}
}

func TestLiftIsAuditedOnlyIfItLiftedSomething(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	node.check(t, newCall(healID, "p1"))
	for _, audited := range []bool{true, false} {
		reply, err := node.Players.ClearPlayer(t.Context(), &api.ClearPlayerRequest{Identity: "p1", AllIntervals: true})
		if err != nil || reply.GetAudited() != audited {
			t.Fatalf("got %v, %v", reply, err)
		}
	}
	audit, err := node.Admin.Audit(t.Context(), &api.AuditRequest{Action: "player."})
	testkit.Must(t, err)
	if entries := audit.GetEntries(); len(entries) != 1 || entries[0].GetDetail() != `"p1": all intervals (intervals: 1, marks: 0)` {
		t.Errorf("the audit trail has %v", entries)
	}
}

func TestBadRequestIsToldApartFromADeadStore(t *testing.T) {
	t.Parallel()
	node := startNode(t, storeDown)
	for _, request := range []*api.ConnectRequest{
		{Identity: "p1"},
		{Shard: "eu", Identity: "p1", Local: true},
		{Shard: "eu", Identity: "p1", Claim: []string{""}},
		{Shard: "eu", Identity: "p1", Intervals: []*api.OpenInterval{{RpcId: healID}}},
	} {
		_, err := node.Players.Connect(t.Context(), request)
		wantCode(t, err, api.CodeInvalidArgument)
	}
	_, err := node.Players.Connect(t.Context(), &api.ConnectRequest{Shard: "eu", Identity: "p1"})
	wantCode(t, err, api.CodeUnavailable)
	node.wantMetrics(t, `store_errors_total{operation="connect"} 1`)
}

package handover

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/cli/doctor"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

const handOver = `{"shard": "eu", "identity": "p1", "connection": "c1", "transfer": true, "intervals": [{"rpc_id": 1, "target_id": "rifle", "left_ms": 600000}]}`

func TestAnOverlappingMoveWaitsForTheOldShard(t *testing.T) {
	t.Parallel()
	onEveryStore(t, longHandoverWait(), func(t *testing.T, a, b endpoint) {
		a.join("eu", "c1").has("outcome", "new", "handover", "none")
		arrival := b.postAsync("players/connect", `{"shard": "us", "identity": "p1", "connection": "c2", "local": true}`)
		a.await("shards/sync", `{"shard": "eu", "wait_ms": 8000}`, "recalls.0.connection", "c1")
		select {
		case early := <-arrival:
			t.Fatal("the connect did not wait: ", early.Body)
		default:
		}
		a.post("players/disconnect", handOver).has("outcome", "stale")
		(<-arrival).has("outcome", "moved", "handover", "complete", "intervals.0.target_id", "rifle", "intervals.0.rpc", "Gun.Reload")
		a.post("shards/sync", `{"shard": "eu"}`).has("recalls", "[]")
		a.post("messages/receive", `{"shard": "eu"}`).has("deliveries.0.kind", "moved", "deliveries.1", "absent")

		// Another shard's check of the holder's RPC.
		b.check("shop", 1).has("verdicts.0.accepted", "true", "verdicts.0.degraded", "true")
		b.check("shop", 2).has("verdicts.0.accepted", "true", "verdicts.0.degraded", "false")
		if count := testnode.Metric(t, b.address, "foreign_checks_total"); count != 1 {
			t.Errorf("%v foreign checks were counted", count)
		}
		findings, err := doctor.Examine(testkit.Context(t), b.address, httpclient.Credentials{})
		testkit.Must(t, err)
		if !slices.ContainsFunc(findings, func(f doctor.Finding) bool {
			return strings.HasPrefix(f.Detail, "Gun.Reload ") && strings.Contains(f.Advice, "authority: cluster")
		}) {
			t.Errorf("the doctor finds %v", findings)
		}
	})
}

func TestAMissedHandOverIsReportedCountedAndShown(t *testing.T) {
	t.Parallel()
	var config node.Config
	config.Store.HandoverWait = 10 * time.Millisecond
	config.History.Retention = time.Hour
	a := start(t, config)
	a.join("eu", "c1").has()
	a.post("shards/sync", `{"shard": "eu", "opened": [{"identity": "p1", "connection": "c1", "intervals": [{"rpc_id": 1, "left_ms": 600000}]}],
		"report": {"verdicts": [{"rpc_id": 1, "reason": "arriving", "count": 3, "identity": "p1", "message": "wait"}]}}`).has("outcome", "alive")
	a.join("us", "c2").has("outcome", "moved", "handover", "missed", "intervals.0.rpc_id", "1")
	if count := testnode.Metric(t, a.address, "handovers_total", `outcome="missed"`); count != 1 {
		t.Errorf("%v missed hand-overs were counted", count)
	}
	player := a.post("players/get", `{"player": "p1"}`).has("players.0.local", "true", "players.0.refusals.0.reason", "arriving")
	if !strings.Contains(player.Field("players.0.moves"), "missed the hand-over: eu did not") {
		t.Error("the history lacks the missed hand-over: ", player.Body)
	}

	// The recall is repeated, but one that the shard has seen does not end a wait.
	first := a.post("shards/sync", `{"shard": "eu", "cursor": "0", "wait_ms": 8000}`).has("recalls.0.identity", "p1")
	a.post("shards/sync", `{"shard": "eu", "cursor": %q, "wait_ms": 20}`, first.Field("cursor")).has("recalls.0.identity", "p1", "cursor", first.Field("cursor"))
}

func TestABatchAsksAboutAHandOverWithoutWaiting(t *testing.T) {
	t.Parallel()
	a := start(t, longHandoverWait())
	a.join("eu", "c1").has()
	const connect = `{"shard": "us", "connects": [{"identity": "p1", "connection": "c2", "local": true, "request_id": "r"}]}`
	a.post("players/batch", connect).has("connects.0.handover", "pending")
	a.post("players/batch", connect).has("connects.0.handover", "pending")
	a.post("players/batch", `{"shard": "eu", "disconnects": [%s]}`, handOver).has("disconnects.0.outcome", "stale")
	a.post("players/batch", connect).has("connects.0.outcome", "moved", "connects.0.handover", "complete", "connects.0.intervals.0.rpc_id", "1")
	if moves := testnode.Metric(t, a.address, "bus_events_total", `kind="move"`, `direction="sent"`); moves != 1 {
		t.Errorf("one move was announced %v times", moves)
	}
}

func TestABatchForwardsHeldMessages(t *testing.T) {
	t.Parallel()
	onEveryStore(t, longHandoverWait(), func(_ *testing.T, a, b endpoint) {
		a.join("eu", "c1").has()
		a.post("players/disconnect", handOver).has("outcome", "in_transit")
		a.invite().has("results.0.targets.0.outcome", "held")
		b.post("players/batch", `{"shard": "us", "connects": [{"identity": "p2"}, {"identity": "p1", "connection": "c2", "local": true}]}`).has("failures", "[]")
		b.post("messages/receive", `{"shard": "us"}`).has("deliveries.0.text", "hi")
	})
}

func TestEachConnectOfABatchHasItsOwnLimitOfClaims(t *testing.T) {
	t.Parallel()
	a := start(t, longHandoverWait())
	var connects []string
	for i := range 600 {
		connects = append(connects, fmt.Sprintf(`{"identity": "p%d", "claim": ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]}`, i))
	}
	a.post("players/batch", `{"shard": "eu", "connects": [%s]}`, strings.Join(connects, ",")).has("connects.0.send.9", "j")
}

func TestASyncThatWaitsHearsThatItsMissionIsOver(t *testing.T) {
	t.Parallel()
	a := start(t, longHandoverWait())
	syncing := a.postAsync("shards/sync", `{"shard": "eu", "mission": "m1", "wait_ms": 8000}`)
	a.await("shards/list", "{}", "shards.0.mission", "m1")
	a.post("players/connect", `{"shard": "eu", "identity": "p1", "connection": "c1", "mission": "m1", "local": true}`).has()
	a.post("missions/finish", `{"shard": "eu"}`).has()
	(<-syncing).has("outcome", "stale", "superseded", "false", "recalls.0.finished", "true")

	syncing = a.postAsync("shards/sync", `{"shard": "us", "mission": "m1", "wait_ms": 8000}`)
	a.await("shards/list", "{}", "shards.0.shard", "us")
	a.post("shards/heartbeat", `{"shard": "us", "mission": "m2"}`).has()
	(<-syncing).has("outcome", "stale", "superseded", "true")
}

func TestATakeBackFreesAReward(t *testing.T) {
	t.Parallel()
	a := start(t, longHandoverWait())
	a.post("check", `{"shard": "eu", "calls": [{"rpc_id": 2, "call_id": "lost", "sender": {"identity": "p1"}}]}`).has("verdicts.0.accepted", "true")
	for range 5 { // enough for the node to answer from its cache
		a.check("eu", 2).has("verdicts.0.reason", "rate_limited")
	}
	a.post("players/batch", `{"shard": "eu", "take_backs": [{"rpc_id": 2, "identity": "p1", "call_id": "lost"}]}`).has("failures", "[]")
	a.check("eu", 2).has("verdicts.0.accepted", "true")
}

func TestAFurtherSyncOnAStreamEndsTheWait(t *testing.T) {
	t.Parallel()
	a := start(t, longHandoverWait())
	stub := api.NewShardwardenClient(testnode.Dial(t, testnode.GRPCAddress(t, a.address)))
	stream, err := stub.SyncStream(testkit.Context(t))
	testkit.Must(t, err)
	// If each waited in full, these would outlast the test's deadline.
	const syncs = 100
	for range syncs + 1 {
		testkit.Must(t, stream.Send(&api.SyncStreamRequest{Shard: "eu", Sync: &api.SyncRequest{WaitMs: 8000}}))
	}
	for range syncs {
		answer, err := stream.Recv()
		if err != nil || answer.GetSync().GetOutcome() != "alive" {
			t.Fatalf("got %v, %v", answer, err)
		}
	}
	testkit.Must(t, stream.Send(&api.SyncStreamRequest{Shard: "eu", Sync: &api.SyncRequest{Shard: "us"}}))
	for err == nil {
		_, err = stream.Recv()
	}
	if api.AsError(err).GetCode() != api.CodeInvalidArgument {
		t.Errorf("a sync for another shard got %v", err)
	}
}

func TestALateCheckMakesNobodyPresent(t *testing.T) {
	t.Parallel()
	onEveryStore(t, longHandoverWait(), func(_ *testing.T, a, b endpoint) {
		a.post("players/connect", `{"shard": "eu", "identity": "p1"}`).has()
		a.post("players/disconnect", `{"shard": "eu", "identity": "p1"}`).has("outcome", "cleared")
		b.check("eu", 1).has("verdicts.0.accepted", "true")
		b.invite().has("results.0.targets.0.outcome", "offline")
		b.post("players/get", `{"player": "p1"}`).has("players.0.state", "offline")
	})
}

func TestASupersededMissionGetsNoMessagesAndNoRecalls(t *testing.T) {
	t.Parallel()
	a := start(t, longHandoverWait())
	// The sync is under way once its heartbeat shows in the list of shards.
	syncing := a.postAsync("shards/sync", `{"shard": "eu", "mission": "old", "wait_ms": 8000}`)
	a.await("shards/list", "{}", "shards.0.mission", "old")

	// The receive is under way once it has acknowledged an earlier message.
	a.post("players/connect", `{"shard": "eu", "identity": "p2"}`).has()
	a.post("messages/send", `{"shard": "hub", "messages": [{"rpc_id": 3, "identities": ["p2"], "text": "earlier"}]}`).has()
	cursor := a.post("messages/receive", `{"shard": "eu"}`).has("deliveries.0.text", "earlier").Field("cursor")
	reading := a.postAsync("messages/receive", fmt.Sprintf(`{"shard": "eu", "mission": "old", "cursor": %q, "wait_ms": 8000}`, cursor))
	a.await("messages/receive", `{"shard": "eu"}`, "deliveries", "[]")

	a.post("shards/heartbeat", `{"shard": "eu", "mission": "new"}`).has("outcome", "alive")
	a.join("eu", "c1").has()
	a.invite().has("results.0.targets.0.outcome", "queued")
	a.post("players/batch", `{"shard": "us", "connects": [{"identity": "p1"}]}`).has("connects.0.handover", "pending")

	(<-reading).Want(t, http.StatusConflict, "error.code", "superseded")
	(<-syncing).has("superseded", "true", "recalls", "[]")
	a.post("messages/receive", `{"shard": "eu", "mission": "new"}`).has("deliveries.0.text", "hi")
	a.post("shards/sync", `{"shard": "eu", "mission": "new"}`).has("recalls.0.connection", "c1")
}

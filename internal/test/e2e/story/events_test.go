package story

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

type listener struct{ *nats.Subscription }

// listen returns once events from node from arrive at node at.
func listen(t *testing.T, at, from *rig.Node, prefix string) listener {
	t.Helper()
	subscription, err := connectNATS(t, at).SubscribeSync(prefix + ".events.*")
	testkit.Must(t, err)
	testkit.Eventually(t, func() error {
		post(t, from, "missions/finish", `{"shard": "probe"}`).Want(t, ok)
		_, err := subscription.NextMsg(100 * time.Millisecond)
		return err
	})
	return listener{subscription}
}

// want compares the next event, leaving out listen's own.
func (l listener) want(t *testing.T, subject, body string) {
	t.Helper()
	for {
		message, err := l.NextMsgWithContext(testkit.Context(t))
		testkit.Must(t, err)
		var got, wanted map[string]any
		testkit.Must(t, json.Unmarshal(message.Data, &got))
		testkit.Must(t, json.Unmarshal([]byte(body), &wanted))
		if got["shard"] == "probe" {
			continue
		}
		if diff := cmp.Diff(wanted, got); message.Subject != subject || diff != "" {
			t.Fatalf("on %s, want %s (-want +got):\n%s", message.Subject, subject, diff)
		}
		return
	}
}

func TestEventsAndRequests(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, "--redis", testkit.Redis(t).URL(), longStoreTimeout, "--nats-prefix=game.eu")
	applyManifest(t, nodes[0])

	t.Run("events reach a listener on another node", func(t *testing.T) {
		events := listen(t, nodes[2], nodes[0], "game.eu")
		const who = "a.b > *" // would be trouble in a subject
		connectNewPlayer(t, nodes[0], "eu", who)
		stay(t, nodes[0], "players/disconnect", "eu", who, `, "transfer": 1`).Want(t, ok, "outcome", "in_transit")
		events.want(t, "game.eu.events.disconnect", `{"node": "n1", "shard": "eu", "identity": "a.b > *", "connection": "on eu", "transfer": true}`)
		stay(t, nodes[0], "players/connect", "us", who, `, "mission": "m1"`).Want(t, ok, "outcome", "moved")
		events.want(t, "game.eu.events.move",
			`{"node": "n1", "shard": "us", "identity": "a.b > *", "connection": "on us", "mission": "m1", "fresh_client": false, "from_shard": "eu"}`)
		stay(t, nodes[0], "players/disconnect", "eu", who, "").Want(t, ok, "outcome", "stale") // and so no event
		post(t, nodes[0], "missions/finish", `{"shard": "us", "mission": "m1"}`).Want(t, ok, "cleared", "1")
		events.want(t, "game.eu.events.mission_finish", `{"node": "n1", "shard": "us", "mission": "m1", "all": false, "cleared": 1, "cause": "request"}`)
	})

	t.Run("one node carries out a request, with the route's reply", func(t *testing.T) {
		conn := connectNATS(t, nodes[1])
		for _, one := range []struct{ kind, route, operation, body string }{
			{"disconnect", "players/disconnect", "Disconnect", `{"shard": "twin", "identity": "twin", "transfer": 0}`},
			{"mission_finish", "missions/finish", "FinishMission", `{"shard": "twin"}`},
			{"disconnect", "players/disconnect", "Disconnect", `{"shard": "twin"}`},
			{"disconnect", "players/disconnect", "Disconnect", `{"shard": "twin", "identity": "twin", "transfr": 1}`},
			{"mission_finish", "missions/finish", "FinishMission", `{"shard": `},
			{"mission_finish", "missions/finish", "FinishMission", ``},
		} {
			arrive := func() { post(t, nodes[0], "players/connect", `{"shard": "twin", "identity": "twin"}`).Want(t, ok) }
			arrive()
			wanted := post(t, nodes[0], one.route, "%s", one.body).Body
			arrive()
			label := fmt.Sprintf("operation=%q", one.operation)
			before := sum(t, nodes, "requests_total", label)
			if got := request(t, conn, "game.eu.requests."+one.kind, one.body); got != wanted {
				t.Errorf("%s: NATS says %s, HTTP %s", one.body, got, wanted)
			}
			if times := sum(t, nodes, "requests_total", label) - before; times != 1 {
				t.Errorf("%s was carried out %v times", one.body, times)
			}
		}
		if _, err := conn.RequestWithContext(testkit.Context(t), "shardwarden.requests.disconnect", nil); err == nil {
			t.Error("the default prefix is still served")
		}
	})

	t.Run("the cluster warns of a flood once in five seconds", func(t *testing.T) {
		loot(t, nodes[0], "eu", "flooder", "accepted")
		started := time.Now()
		for i := range 30 {
			loot(t, nodes[i%3], "eu", "flooder", "rate_limited")
		}
		allowed, warnings := 1+int(time.Since(started)/(5*time.Second)), 0
		for _, node := range nodes {
			warnings += strings.Count(node.Log(), "reason=rate_limited shard=eu identity=flooder")
		}
		if warnings < 1 || warnings > allowed {
			t.Errorf("%d warnings, want 1 to %d", warnings, allowed)
		}
	})
}

func TestEventsSurviveLostRedisReplies(t *testing.T) {
	t.Parallel()
	proxy := testkit.Proxy(t, testkit.Redis(t).Address())
	node := testkit.Node(t, "n1", "--redis", "redis://"+proxy.Address(), longStoreTimeout)
	applyManifest(t, node)
	events := listen(t, node, node, "shardwarden")
	// The node's own periodic request to Redis, once a second, may take a loss meant for a
	// request. It cannot take them in every round.
	for round := range 4 {
		who := fmt.Sprint("p", round)
		lossy := func(route, shard, outcome string) {
			t.Helper()
			proxy.DropReplies(1)
			stay(t, node, route, shard, who, "").Want(t, ok, "outcome", outcome)
			if proxy.DropReplies(0) != 0 {
				t.Fatal("no reply was lost")
			}
		}
		connectNewPlayer(t, node, "eu", who)
		lossy("players/connect", "us", "moved")
		events.want(t, "shardwarden.events.move", fmt.Sprintf(
			`{"node": "n1", "shard": "us", "identity": %q, "connection": "on us", "mission": "", "fresh_client": false, "from_shard": "eu"}`, who))
		lossy("players/disconnect", "us", "cleared")
		events.want(t, "shardwarden.events.disconnect", fmt.Sprintf(
			`{"node": "n1", "shard": "us", "identity": %q, "connection": "on us", "transfer": false}`, who))

		connectNewPlayer(t, node, "asia", who)
		proxy.DropReplies(1)
		post(t, node, "missions/finish", `{"shard": "asia"}`).Want(t, ok, "cleared", "1")
		events.want(t, "shardwarden.events.mission_finish", `{"node": "n1", "shard": "asia", "mission": "", "all": false, "cleared": 1, "cause": "request"}`)
	}
}

func TestSilentShardIsTimedOut(t *testing.T) {
	t.Parallel()
	node := testkit.Node(t, "n1", "--redis", testkit.Redis(t).URL(), longStoreTimeout, "--shard-timeout=2s")
	applyManifest(t, node)
	events := listen(t, node, node, "shardwarden")
	beat := func(outcome string) {
		t.Helper()
		post(t, node, "shards/heartbeat", `{"shard": "eu", "mission": "m1"}`).Want(t, ok, "outcome", outcome)
	}
	connectNewPlayer(t, node, "eu", "alice")
	connectNewPlayer(t, node, "never beats", "bob")
	beat("alive")
	events.want(t, "shardwarden.events.mission_finish", `{"node": "n1", "shard": "eu", "mission": "m1", "all": false, "cleared": 1, "cause": "timeout"}`)
	wantState(t, node, "never beats", "bob", true)
	beat("expired")
	beat("alive")
	connectNewPlayer(t, node, "eu", "alice") // the same connection, and nothing is left of before
}

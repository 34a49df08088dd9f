package explain

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	manifest = `{"modules": [{"name": "Mod", "range": {"min": 1, "max": 9}, "rpcs": [
		{"name": "Loot", "id": 1, "direction": "client_to_server", "min_interval_ms": 3600000},
		{"name": "Open", "id": 2, "direction": "client_to_server", "max_distance": 3},
		{"name": "Trial", "id": 3, "direction": "client_to_server", "require_alive_sender": true, "shadow": true}]}]}`
	loot  = 1
	open  = 2
	trial = 3
)

// An endpoint is the HTTP API of one node.
type endpoint struct{ testnode.Endpoint }

func at(t *testing.T, address string) endpoint {
	return endpoint{testnode.Endpoint{TB: t, Address: address}}
}

func (e endpoint) read(reply proto.Message, path, format string, args ...any) {
	e.TB.Helper()
	testkit.Must(e.TB, httpclient.DecodeReply([]byte(e.Post(path, format, args...).Body), reply))
}

// check sends calls from ten metres away.
func (e endpoint) check(shard, identity string, rpc, times int) testnode.Reply {
	e.TB.Helper()
	call := fmt.Sprintf(`{"rpc_id": %d, "sender": {"identity": %q, "player": {"position": [0, 0, 0]}}, "target": {"position": [10, 0, 0]}}`, rpc, identity)
	return e.Post("/v1/check", `{"shard": %q, "calls": [%s]}`, shard, strings.Join(slices.Repeat([]string{call}, times), ","))
}

// awaitRefusals waits until the only player of that name has exactly these refusals.
func (e endpoint) awaitRefusals(name string, want ...string) (player *api.PlayerInfo) {
	e.TB.Helper()
	testkit.Eventually(e.TB, func() error {
		var reply api.GetPlayerResponse
		var got []string
		e.read(&reply, "/v1/players/get", `{"player": %q}`, name)
		for _, player = range reply.GetPlayers() {
			for _, refusal := range player.GetRefusals() {
				got = append(got, fmt.Sprint(refusal.GetShard(), " ", refusal.GetRpc(), " ", refusal.GetReason(), " ", refusal.GetShadow(), " ", refusal.GetCount()))
			}
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			return fmt.Errorf("%s has %q, want %q", name, got, want)
		}
		return nil
	})
	return player
}

func shardOn(t *testing.T, node *rig.Node, name string) *client.Client {
	t.Helper()
	shard, err := client.New(testkit.Context(t), client.Config{GRPCServers: []string{node.GRPCAddress()}, Shard: name, Mission: "m1", Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	t.Cleanup(shard.Close)
	return shard
}

func fromAfar(rpc int32, identity string) *registry.Call {
	return &registry.Call{
		RPCID: rpc, Sender: registry.Sender{Identity: identity, Player: registry.Player{Position: registry.At(0, 0, 0)}},
		Target: registry.Target{Position: registry.At(40, 0, 0)},
	}
}

func TestAcrossACluster(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, "--redis", testkit.Redis(t).URL(), "--abuse-limit", "50")
	at(t, nodes[0].Address()).Post("/v1/registry/apply", manifest)
	for name, test := range map[string]func(*testing.T, []*rig.Node, endpoint, endpoint, endpoint){
		"refusals from two nodes and a client are merged": refusalsAreMerged,
		"abuse is raised once":                            abuseIsRaisedOnce,
		"clear reaches every node":                        clearReachesEveryNode,
		"a cursor works on every node":                    aCursorWorksOnEveryNode,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, nodes, at(t, nodes[0].Address()), at(t, nodes[1].Address()), at(t, nodes[2].Address()))
		})
	}
}

func refusalsAreMerged(t *testing.T, nodes []*rig.Node, n1, n2, n3 endpoint) {
	ctx := testkit.Context(t)
	shard := shardOn(t, nodes[2], "asia")
	n1.Post("/v1/players/connect", `{"shard": "eu", "identity": "p1", "connection": "c1", "aliases": ["765"]}`)
	n1.check("eu", "p1", loot, 3)
	n2.check("eu", "p1", loot, 4)
	n2.check("us", "p1", open, 1)
	n2.Post("/v1/payload-failures/report", `{"shard": "us", "identity": "p1", "rpc_id": 1}`)
	arrival, err := shard.Connect(ctx, "p1", client.ConnectOptions{Connection: "c2", Aliases: []string{"<b>Zoë</b>"}, Claim: []string{"Mod"}})
	testkit.Must(t, err)
	for _, rpc := range []int32{open, open, trial} {
		shard.Check(ctx, fromAfar(rpc, "p1"))
	}
	const report = `{"shard": "us", "request_id": "r1", "verdicts": [{"rpc_id": 2, "reason": "too_far", "count": 10, "identity": "p1", "message": "far"}]}`
	n1.Post("/v1/verdicts/report", report)
	n2.Post("/v1/verdicts/report", report)

	want := []string{
		"asia Mod.Open too_far false 2", "asia Mod.Trial not_alive true 1", "eu Mod.Loot rate_limited false 6",
		"us Mod.Loot payload_failure false 1", "us Mod.Open too_far false 11",
	}
	player := n3.awaitRefusals("<B>ZOË</B>", want...)
	got := fmt.Sprintln(player.GetState(), player.GetHolder(), player.GetConnection(), player.GetMission(), player.GetMarks(), player.GetIntervals()[0].GetRpc())
	measured := slices.ContainsFunc(player.GetRefusals(), func(refusal *api.RefusalCount) bool {
		return refusal.GetMessage() == "Mod.Open: distance 40 is above max_distance 3"
	})
	if got != "connected asia c2 m1 [Mod] Mod.Loot\n" || !measured {
		t.Errorf("got %v", player)
	}
	n2.Post("/v1/shards/list", `{}`).Want(t, http.StatusOK, "shards.0.shard", "asia", "shards.0.state", "alive", "shards.0.players", "1", "shards.0.mission", "m1")

	_, err = shard.Disconnect(ctx, arrival.Stay)
	testkit.Must(t, err)
	testkit.Eventually(t, func() error {
		var moves []string
		player = n1.awaitRefusals("765", want...)
		for _, move := range player.GetMoves() {
			moves = append(moves, move.GetKind()+" "+move.GetShard())
		}
		// Nodes timestamp their records only to within a round trip, so the order may vary here.
		slices.Sort(moves)
		if fmt.Sprint(player.GetState(), moves) != "offline[connect eu disconnect asia move asia]" {
			return fmt.Errorf("after the disconnect: %v", player)
		}
		return nil
	})
}

func abuseIsRaisedOnce(t *testing.T, nodes []*rig.Node, n1, n2, n3 endpoint) {
	ctx := testkit.Context(t)
	shard := shardOn(t, nodes[2], "home")
	conn, err := nats.Connect(nodes[2].NATSURL())
	testkit.Must(t, err)
	defer conn.Close()
	heard, err := conn.SubscribeSync("shardwarden.events.abuse")
	testkit.Must(t, err)
	testkit.Must(t, conn.Flush())
	events, err := shard.Events(ctx)
	testkit.Must(t, err)
	_, err = shard.Connect(ctx, "abuser", client.ConnectOptions{})
	testkit.Must(t, err)

	// No node and no shard has seen enough by itself.
	n1.check("eu", "abuser", open, 20)
	n2.check("us", "abuser", open, 20)
	n2.check("us", "tester", trial, 100)
	for range 11 {
		shard.Check(ctx, fromAfar(open, "abuser"))
	}
	for event, err := range events {
		testkit.Must(t, err)
		if event.Kind != client.EventAbuse {
			continue
		}
		if event.Stay.Identity != "abuser" || event.Shard != "home" || event.Refusals != 51 || event.Reason != registry.TooFar || event.RPCID != open {
			t.Errorf("got %+v", event)
		}
		break
	}
	message, err := heard.NextMsgWithContext(ctx)
	testkit.Must(t, err)
	testnode.Reply{Body: string(message.Data)}.Want(t, 0, "identity", "abuser", "shard", "home", "refusals", "51", "reason", "too_far", "rpc_id", "2")
	n1.Post("/v1/messages/receive", `{"shard": "home", "wait_ms": 8000}`).Want(t, http.StatusOK, "deliveries.0.kind", "abuse", "deliveries.0.sender", "abuser")

	n1.check("eu", "abuser", open, 100)
	n2.check("us", "abuser", open, 100)
	n3.awaitRefusals("abuser", "eu Mod.Open too_far false 120", "home Mod.Open too_far false 11", "us Mod.Open too_far false 120")
	var raised float64
	for _, node := range nodes {
		raised += testnode.Metric(t, node.Address(), "bus_events_total", `"abuse"`, `"sent"`)
	}
	if raised != 1 {
		t.Errorf("raised %v events", raised)
	}
	n3.Post("/v1/verdicts/top", `{}`).Want(t, http.StatusOK, "players.0.identity", "abuser", "players.0.refused", "251", "players.0.mostly.rpc", "Mod.Open")
	n3.Post("/v1/verdicts/traffic", `{"rpc": "Mod.Loot"}`).Want(t, http.StatusOK, "step_seconds", "5", "total.shadowed", "0", "rpcs.1", "absent")
}

func clearReachesEveryNode(t *testing.T, nodes []*rig.Node, n1, n2, _ endpoint) {
	events, err := shardOn(t, nodes[1], "listener").Events(testkit.Context(t))
	testkit.Must(t, err)
	for range 8 { // enough for n2 to refuse from its cache
		n2.check("eu", "flooder", loot, 1)
	}
	n1.Post("/v1/players/clear", `{"identity": "flooder", "rpc": "Mod.Loot"}`).Want(t, http.StatusOK, "intervals", "1")
	for event, err := range events {
		testkit.Must(t, err)
		if event.Kind == client.EventClear && event.Stay.Identity == "flooder" {
			break
		}
	}
	n2.check("eu", "flooder", loot, 1).Want(t, http.StatusOK, "verdicts.0.accepted", "true")
	n2.Post("/v1/audit", `{"action": "player"}`).Want(t, http.StatusOK, "entries.0.action", "player.clear")
}

func aCursorWorksOnEveryNode(t *testing.T, _ []*rig.Node, n1, n2, n3 endpoint) {
	cursor := n1.Post("/v1/activity/tail", `{}`).Want(t, http.StatusOK, "entries", "[]").Field("cursor")
	n1.Post("/v1/players/connect", `{"shard": "watched", "identity": "p9"}`)
	n2.check("watched", "p9", open, 2)
	n2.check("unwatched", "p9", open, 1)
	n3.Post("/v1/missions/finish", `{"shard": "watched"}`)
	var seen []string
	for attempt := 0; len(seen) < 3 && attempt < 10; attempt++ {
		var reply api.TailResponse
		[]endpoint{n2, n3}[attempt%2].read(&reply, "/v1/activity/tail", `{"cursor": %q, "wait_ms": 8000, "shard": "watched"}`, cursor)
		for _, entry := range reply.GetEntries() {
			seen = append(seen, fmt.Sprint(entry.GetNode(), " ", entry.GetKind(), " ", entry.GetCount()))
		}
		cursor = reply.GetCursor()
	}
	slices.Sort(seen)
	if !slices.Equal(seen, []string{"n1 connect 0", "n2 refusal 2", "n3 mission_finish 1"}) {
		t.Errorf("saw %q", seen)
	}
	n1.Post("/v1/activity/tail", `{"cursor": %q, "wait_ms": 10, "shard": "watched"}`, cursor).Want(t, http.StatusOK, "entries", "[]", "missed", "false")
}

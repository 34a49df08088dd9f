package story

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

const ok = http.StatusOK

// Loot's interval of an hour outlasts any test.
const manifest = `{"modules": [{"name": "Mod", "range": {"min": 1000, "max": 1999}, "rpcs": [
	{"name": "Loot", "id": 1000, "direction": "client_to_server", "min_interval_ms": 3600000}]}]}`

// A busy machine must not look like a failed store.
const longStoreTimeout = "--store-timeout=30s"

func post(t *testing.T, node *rig.Node, route, format string, args ...any) testnode.Reply {
	return testnode.Post(t, node.Address(), "/v1/"+route, fmt.Sprintf(format, args...))
}

// check returns "accepted", the reason, or else the whole reply.
func check(t *testing.T, node *rig.Node, shard, identity string, id int) string {
	reply := post(t, node, "check", `{"shard": %q, "calls": [{"rpc_id": %d, "sender": {"identity": %q}}]}`, shard, id, identity)
	switch {
	case reply.Status != ok:
		return fmt.Sprint(reply.Status, " ", reply.Body)
	case reply.Field("verdicts.0.accepted") == "true":
		return "accepted"
	default:
		return reply.Field("verdicts.0.reason")
	}
}

func loot(t *testing.T, node *rig.Node, shard, identity, wanted string) {
	t.Helper()
	if got := check(t, node, shard, identity, 1000); got != wanted {
		t.Fatalf("%s on %s through %s: %s, want %s", identity, shard, node.ID, got, wanted)
	}
}

// stay posts a connect or a disconnect, whose connection is named after its shard.
func stay(t *testing.T, node *rig.Node, route, shard, identity, more string) testnode.Reply {
	return post(t, node, route, `{"shard": %q, "identity": %q, "connection": "on %s" %s}`, shard, identity, shard, more)
}

// connectNewPlayer connects a new player, who then holds a mark and an open interval.
func connectNewPlayer(t *testing.T, node *rig.Node, shard, identity string) {
	t.Helper()
	stay(t, node, "players/connect", shard, identity, `, "claim": ["Mod"]`).Want(t, ok, "outcome", "new", "send", `["Mod"]`)
	loot(t, node, shard, identity, "accepted")
}

// wantState checks that what connectNewPlayer left is all there, or all gone.
func wantState(t *testing.T, node *rig.Node, shard, identity string, kept bool) {
	t.Helper()
	post(t, node, "marks/should-send", `{"shard": %q, "identity": %q, "module": "Mod"}`, shard, identity).
		Want(t, ok, "send", fmt.Sprint(!kept), "stale", "false")
	loot(t, node, shard, identity, map[bool]string{true: "rate_limited", false: "accepted"}[kept])
}

func register(t *testing.T, node *rig.Node, id int) testnode.Reply {
	return post(t, node, "rpcs/register", `{"module": "Mod", "name": "Rpc%d", "id": %[1]d, "direction": "client_to_server"}`, id)
}

// mustRegister rides out an election, which a busy machine may cause at any time.
func mustRegister(t *testing.T, node *rig.Node, id int) {
	t.Helper()
	testkit.Eventually(t, func() error { return succeeded(register(t, node, id)) })
}

func applyManifest(t *testing.T, node *rig.Node) {
	t.Helper()
	testkit.Eventually(t, func() error { return succeeded(post(t, node, "registry/apply", manifest)) })
}

func succeeded(reply testnode.Reply) error {
	if reply.Status != ok {
		return fmt.Errorf("%d %s", reply.Status, reply.Body)
	}
	return nil
}

func sum(t *testing.T, nodes []*rig.Node, metric string, labels ...string) (total float64) {
	t.Helper()
	for _, node := range nodes {
		total += testnode.Metric(t, node.Address(), metric, labels...)
	}
	return total
}

func connectNATS(t *testing.T, node *rig.Node) *nats.Conn {
	t.Helper()
	conn, err := nats.Connect(node.NATSURL())
	testkit.Must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func request(t *testing.T, conn *nats.Conn, subject, body string) string {
	t.Helper()
	reply, err := conn.RequestWithContext(testkit.Context(t), subject, []byte(body))
	testkit.Must(t, err)
	return string(reply.Data)
}

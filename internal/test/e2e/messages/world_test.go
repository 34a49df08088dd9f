package messages

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

const manifest = `{"modules": [{"name": "Party", "range": {"min": 1, "max": 99}, "rpcs": [
	{"name": "Invite", "id": 1, "direction": "server_to_client"},
	{"name": "News", "id": 2, "direction": "server_to_all_clients"},
	{"name": "Weather", "id": 3, "direction": "server_to_server"},
	{"name": "Whisper", "id": 4, "direction": "client_to_server", "relay": true, "require_alive_sender": true, "min_interval_ms": 3600000},
	{"name": "Jump", "id": 5, "direction": "client_to_server"}]}]}`

// A door is one node, as a script sees it.
type door struct {
	t       *testing.T
	address string
}

// onBothStores runs test with a lone node twice, and with two nodes on one Redis.
func onBothStores(t *testing.T, config node.Config, test func(t *testing.T, a, b door)) {
	t.Helper()
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		lone := open(t, config)
		test(t, lone, lone)
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		first := config
		first.Redis = redisconn.Config{URL: testkit.Redis(t).URL()}
		a, second := open(t, first), first
		second.ID, second.Join = "n2", []string{a.address}
		test(t, a, door{t, testnode.Start(t, second).Address()})
	})
}

func open(t *testing.T, config node.Config) door {
	t.Helper()
	d := door{t, testnode.Start(t, config).Address()}
	d.post("/v1/registry/apply", manifest)
	return d
}

func (d door) try(path, format string, args ...any) testnode.Reply {
	return testnode.Post(d.t, d.address, path, fmt.Sprintf(format, args...))
}

func (d door) post(path, format string, args ...any) testnode.Reply {
	d.t.Helper()
	return d.try(path, format, args...).Want(d.t, http.StatusOK)
}

func (d door) connect(shard string, identities ...string) {
	d.t.Helper()
	for _, identity := range identities {
		d.post("/v1/players/connect", `{"shard": %q, "identity": %q}`, shard, identity)
	}
}

func (d door) transfer(shard, identity string) {
	d.t.Helper()
	d.post("/v1/players/disconnect", `{"shard": %q, "identity": %q, "transfer": 1}`, shard, identity)
}

// send checks what becomes of messages from eu-1: of each, its reason, or its
// targets with their outcomes.
func (d door) send(messages, want string) testnode.Reply {
	d.t.Helper()
	reply := d.post("/v1/messages/send", `{"shard": "eu-1", "messages": [%s]}`, messages)
	if got := outcomes(d.t, reply); got != want {
		d.t.Fatalf("got %q, want %q: %.2000s", got, want, reply.Body)
	}
	return reply
}

func outcomes(t *testing.T, reply testnode.Reply) string {
	t.Helper()
	var body struct {
		Results []struct {
			Reason  string
			Targets []struct{ Identity, Shard, Outcome string }
		}
	}
	testkit.Must(t, json.Unmarshal([]byte(reply.Body), &body))
	var results []string
	for _, result := range body.Results {
		words := strings.Fields(result.Reason)
		for _, target := range result.Targets {
			words = append(words, target.Identity+"@"+target.Shard+":"+target.Outcome)
		}
		results = append(results, strings.Join(words, " "))
	}
	return strings.Join(results, "; ")
}

// peek checks the texts in an inbox, each with its players, and acknowledges none.
func (d door) peek(shard, want string) testnode.Reply {
	d.t.Helper()
	reply := d.post("/v1/messages/receive", `{"shard": %q, "as_text": true}`, shard)
	var body struct {
		Deliveries []struct {
			Kind, Text, Sender string
			Identities         []string
		}
	}
	testkit.Must(d.t, json.Unmarshal([]byte(reply.Body), &body))
	var got []string
	for _, delivery := range body.Deliveries {
		if delivery.Kind == "message" {
			got = append(got, fmt.Sprint(delivery.Text, delivery.Identities))
		} else {
			got = append(got, delivery.Kind+":"+delivery.Sender)
		}
	}
	if strings.Join(got, " ") != want {
		d.t.Fatalf("%s has %q, want %q", shard, got, want)
	}
	return reply
}

// take is peek that acknowledges.
func (d door) take(shard, want string) testnode.Reply {
	d.t.Helper()
	reply := d.peek(shard, want)
	d.post("/v1/messages/receive", `{"shard": %q, "cursor": %q}`, shard, reply.Field("cursor")).Want(d.t, http.StatusOK, "deliveries", "[]")
	return reply
}

func (d door) handBack(shard, cursor, identity, want string) {
	d.t.Helper()
	d.post("/v1/messages/hand-back", `{"shard": %q, "returns": [{"cursor": %q, "identities": [%q]}]}`, shard, cursor, identity).
		Want(d.t, http.StatusOK, "outcomes.0", want)
}

func invite(text string, identities ...string) string {
	list, _ := json.Marshal(identities)
	return fmt.Sprintf(`{"rpc_id": 1, "text": %q, "identities": %s}`, text, list)
}

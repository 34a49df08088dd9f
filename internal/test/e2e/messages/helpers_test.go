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

// An endpoint is the HTTP API of one node.
type endpoint struct{ testnode.Endpoint }

func at(t *testing.T, address string) endpoint {
	return endpoint{testnode.Endpoint{TB: t, Address: address}}
}

// onBothStores runs test with a lone node as both a and b, and with two nodes on one Redis.
func onBothStores(t *testing.T, config node.Config, test func(t *testing.T, a, b endpoint)) {
	t.Helper()
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		lone := start(t, config)
		test(t, lone, lone)
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		first := config
		first.Redis = redisconn.Config{URL: testkit.Redis(t).URL()}
		a := start(t, first)
		second := first
		second.ID = "n2"
		second.Join = []string{a.Address}
		test(t, a, at(t, testnode.Start(t, second).Address()))
	})
}

func start(t *testing.T, config node.Config) endpoint {
	t.Helper()
	e := at(t, testnode.Start(t, config).Address())
	e.Post("/v1/registry/apply", manifest)
	return e
}

func (e endpoint) connect(shard string, identities ...string) {
	e.TB.Helper()
	for _, identity := range identities {
		e.Post("/v1/players/connect", `{"shard": %q, "identity": %q}`, shard, identity)
	}
}

func (e endpoint) transfer(shard, identity string) {
	e.TB.Helper()
	e.Post("/v1/players/disconnect", `{"shard": %q, "identity": %q, "transfer": 1}`, shard, identity)
}

// send sends messages from eu-1, and compares their [outcomes] with want.
func (e endpoint) send(messages, want string) testnode.Reply {
	e.TB.Helper()
	reply := e.Post("/v1/messages/send", `{"shard": "eu-1", "messages": [%s]}`, messages)
	if got := outcomes(e.TB, reply); got != want {
		e.TB.Fatalf("got %q, want %q: %.2000s", got, want, reply.Body)
	}
	return reply
}

// outcomes describes each result of a send: its reason if it was refused, and otherwise
// identity@shard:outcome for each target.
func outcomes(t testing.TB, reply testnode.Reply) string {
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
func (e endpoint) peek(shard, want string) testnode.Reply {
	e.TB.Helper()
	reply := e.Post("/v1/messages/receive", `{"shard": %q, "as_text": true}`, shard)
	var body struct {
		Deliveries []struct {
			Kind, Text, Sender string
			Identities         []string
		}
	}
	testkit.Must(e.TB, json.Unmarshal([]byte(reply.Body), &body))
	var got []string
	for _, delivery := range body.Deliveries {
		if delivery.Kind == "message" {
			got = append(got, fmt.Sprint(delivery.Text, delivery.Identities))
		} else {
			got = append(got, delivery.Kind+":"+delivery.Sender)
		}
	}
	if strings.Join(got, " ") != want {
		e.TB.Fatalf("%s has %q, want %q", shard, got, want)
	}
	return reply
}

// take is like peek, but then acknowledges the deliveries.
func (e endpoint) take(shard, want string) testnode.Reply {
	e.TB.Helper()
	reply := e.peek(shard, want)
	e.Post("/v1/messages/receive", `{"shard": %q, "cursor": %q}`, shard, reply.Field("cursor")).Want(e.TB, http.StatusOK, "deliveries", "[]")
	return reply
}

func (e endpoint) handBack(shard, cursor, identity, want string) {
	e.TB.Helper()
	e.Post("/v1/messages/hand-back", `{"shard": %q, "returns": [{"cursor": %q, "identities": [%q]}]}`, shard, cursor, identity).
		Want(e.TB, http.StatusOK, "outcomes.0", want)
}

func invite(text string, identities ...string) string {
	list, _ := json.Marshal(identities)
	return fmt.Sprintf(`{"rpc_id": 1, "text": %q, "identities": %s}`, text, list)
}

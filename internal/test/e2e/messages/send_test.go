package messages

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

const ok = http.StatusOK

func TestEachShardGetsOneCopy(t *testing.T) {
	t.Parallel()
	onBothStores(t, node.Config{}, func(t *testing.T, a, b endpoint) {
		a.connect("eu-1", "ann")
		b.connect("eu-2", "bob", "cy", "di")
		sent := a.send(`{"rpc_id": 1, "type": "Party", "json": {"to": [1, "<é>"]}, "identities": ["bob", "ann", "cy", "bob", "di", "nobody"], "exclude_identities": ["di"]}`,
			"bob@eu-2:queued ann@eu-1:queued cy@eu-2:queued nobody@:offline")
		b.Post("/v1/messages/receive", `{"shard": "eu-2"}`).Want(t, ok, "deliveries.1", "absent", "deliveries.0.id", sent.Field("results.0.id"),
			"deliveries.0.json", `{"to": [1, "<é>"]}`, "deliveries.0.type", "Party", "deliveries.0.rpc_id", "1", "deliveries.0.origin", "eu-1")
		b.take("eu-2", `{"to": [1, "<é>"]}[bob cy]`)
		b.take("eu-1", `{"to": [1, "<é>"]}[ann]`)

		a.Post("/v1/shards/heartbeat", `{"shard": "us-1"}`)
		a.send(`{"rpc_id": 2, "payload": "AP8=", "everyone": true, "exclude_shards": ["eu-1"], "exclude_identities": ["cy"]}`, "@eu-2:queued @us-1:queued")
		b.take("eu-2", "[]").Want(t, ok, "deliveries.0.payload", "AP8=", "deliveries.0.json", "null", "deliveries.0.all_players", "true",
			"deliveries.0.exclude_identities", `["cy"]`, "deliveries.0.for_shard", "false")
		a.send(`{"rpc_id": 3, "text": "rain", "shards": ["eu-2", "mars"]}`, "@eu-2:queued @mars:offline")
		b.take("eu-2", "rain[]").Want(t, ok, "deliveries.0.for_shard", "true", "deliveries.0.all_players", "false")
		b.take("eu-1", "")
	})
}

func TestTheRegistryGovernsMessages(t *testing.T) {
	t.Parallel()
	e := start(t, node.Config{})
	e.connect("eu-2", "bob")
	const call = `"call": {"rpc_id": 4, "sender": {"identity": "ann"}}`
	for message, want := range map[string]string{
		`"rpc_id": 9, "identities": ["bob"]`:                        "unregistered: id 9",
		`"rpc_id": 1, "shards": ["eu-2"]`:                           "wrong_direction: must be identities",
		`"rpc_id": 1, "everyone": true`:                             "wrong_direction: only server_to_all_clients",
		`"rpc_id": 3, "everyone": true`:                             "wrong_direction: only server_to_all_clients",
		`"rpc_id": 4, "everyone": true, ` + call:                    "wrong_direction: only server_to_all_clients",
		`"rpc_id": 4, "identities": ["bob"]`:                        "wrong_direction: needs the call",
		`"rpc_id": 4, "identities": ["bob"], ` + call:               "not_alive: living sender",
		`"rpc_id": 5, "identities": ["bob"]`:                        "wrong_direction: relay: true",
		`"rpc_id": 1, "identities": ["bob"], "call": {"rpc_id": 1}`: "wrong_direction: no call to pass on",
		`"rpc_id": 1, "identities": ["bob"], ` + call:               "invalid_message: call.rpc_id is 4",
		`"rpc_id": 1`: "invalid_message: no target",
		`"rpc_id": 1, "identities": ["bob"], "json": {"a": 1, "a": 2}`:                                     "invalid_message: a name twice",
		`"rpc_id": 1, "identities": ["bob"], "json": ` + strings.Repeat("[", 33) + strings.Repeat("]", 33): "invalid_message: nesting, 32",
		`"rpc_id": 1, "identities": [""]`:                                                                  "invalid_message: empty entry",
		`"rpc_id": 1, "identities": ["bob"], "text": "a", "json": [1]`:                                     "invalid_message: only one of",
		`"rpc_id": 1, "identities": ["bob"], "ttl_ms": -1`:                                                 "invalid_message: ttl_ms",
		`"rpc_id": 1, "identities": ["` + strings.Repeat("x", 257) + `"]`:                                  "invalid_message: an entry of identities",
		`"rpc_id": 1, "identities": ["bob"], "text": "` + strings.Repeat("x", 65537) + `"`:                 "invalid_message: the limit is 65536",
	} {
		reason, words, _ := strings.Cut(want, ": ")
		reply := e.send("{"+message+"},"+invite("next", "bob"), reason+"; bob@eu-2:queued")
		if !strings.Contains(reply.Field("results.0.message"), words) {
			t.Errorf("%.80s: %s lacks %q", message, reply.Field("results.0.message"), words)
		}
		e.take("eu-2", "next[bob]")
	}
	largest := strings.Repeat("x", 65536)
	e.send(invite(largest, "bob"), "bob@eu-2:queued")
	e.take("eu-2", largest+"[bob]")

	for body, words := range map[string]string{
		`"wait_ms": 8001`: "wait_ms must be", `"limit": 4097`: "limit must be", `"cursor": "17"`: "is not a cursor", `"after": "x-1"`: "after:",
	} {
		if reply := e.Try("/v1/messages/receive", `{"shard": "eu-2", %s}`, body).Want(t, http.StatusBadRequest); !strings.Contains(reply.Body, words) {
			t.Errorf("%s: %s", body, reply.Body)
		}
	}
	for shard := range 17 {
		e.Post("/v1/shards/heartbeat", `{"shard": "s%d"}`, shard)
	}
	broadcasts := strings.Repeat(`{"rpc_id": 2, "everyone": true},`, 4095) + `{"rpc_id": 2, "everyone": true}`
	e.Try("/v1/messages/send", `{"shard": "eu-1", "messages": [%s]}`, broadcasts).Want(t, http.StatusRequestEntityTooLarge)
	e.take("eu-2", "")
}

func TestARelayedCallIsCheckedOnceAndNamesItsSender(t *testing.T) {
	t.Parallel()
	onBothStores(t, node.Config{}, func(t *testing.T, a, b endpoint) {
		b.connect("eu-2", "bob")
		whisper := func(more string) string {
			return `{"rpc_id": 4, "text": "hi", "identities": ["bob"], "call": {"rpc_id": 4, "sender": {"identity": "ann", "player": {"alive": 1}}}` + more + `}`
		}
		request := fmt.Sprintf(`{"shard": "eu-1", "request_id": "1", "messages": [%s, %s]}`, whisper(""), whisper(""))
		first := a.Post("/v1/messages/send", "%s", request).Want(t, ok, "results.0.accepted", "true", "results.1.reason", "rate_limited")
		if first.Field("results.1.retry_after_ms") == "0" {
			t.Errorf("no time to retry: %s", first.Body)
		}
		b.take("eu-2", "hi[bob]").Want(t, ok, "deliveries.0.sender", "ann", "deliveries.0.origin", "eu-1")

		// A repeat is not judged again, and so opens no interval that was cleared.
		a.Post("/v1/players/disconnect", `{"shard": "eu-1", "identity": "ann"}`).Want(t, ok, "outcome", "cleared")
		if again := b.Post("/v1/messages/send", "%s", request); again.Body != first.Body {
			t.Errorf("the repeat got %s, not %s", again.Body, first.Body)
		}
		a.send(whisper("")+","+whisper("")+","+whisper(`, "checked": true`), "bob@eu-2:queued; rate_limited; bob@eu-2:queued")
		b.take("eu-2", "hi[bob] hi[bob]")
	})
}

func TestARetriedSendIsNotDoubledByAMove(t *testing.T) {
	t.Parallel()
	onBothStores(t, node.Config{}, func(t *testing.T, a, b endpoint) {
		a.connect("eu-2", "bob")
		request := `{"shard": "eu-1", "request_id": "1", "messages": [` + invite("once", "bob") + `]}`
		first := a.Post("/v1/messages/send", "%s", request)
		b.take("eu-2", "once[bob]")
		b.connect("eu-3", "bob")
		if again := b.Post("/v1/messages/send", "%s", request); again.Body != first.Body {
			t.Errorf("the repeat got %s, not %s", again.Body, first.Body)
		}
		b.take("eu-2", "moved:bob")
		b.take("eu-3", "")

		// An id that is used for other messages must not swallow them.
		a.Post("/v1/messages/send", "%s", strings.Replace(request, "once", "other", 1))
		b.take("eu-3", "other[bob]")
	})
}

func TestAStalledShardFillsOnlyItsOwnInbox(t *testing.T) {
	t.Parallel()
	onBothStores(t, node.Config{InboxMessages: 3}, func(t *testing.T, a, b endpoint) {
		a.connect("stalled", "ann")
		a.connect("eu-2", "bob", "cy")
		both := func(text string) string { return invite(text, "ann", "bob") }
		a.send(both("1")+","+both("2"), "ann@stalled:queued bob@eu-2:queued; ann@stalled:queued bob@eu-2:queued")
		b.take("eu-2", "1[bob] 2[bob]")
		a.send(both("3")+","+both("4"), "ann@stalled:queued bob@eu-2:queued; ann@stalled:full bob@eu-2:queued")
		b.take("eu-2", "3[bob] 4[bob]")
		if full := testnode.Metric(t, a.Address, "messages_total", `outcome="full"`); full != 1 {
			t.Errorf("%v targets were counted as full", full)
		}

		// What was acknowledged as held still fits.
		a.transfer("eu-2", "cy")
		a.send(invite("5", "cy"), "cy@:held")
		b.connect("stalled", "cy")
		b.take("stalled", "1[ann] 2[ann] 3[ann] 5[cy]")
		a.send(invite("6", "ann"), "ann@stalled:queued")
	})
}

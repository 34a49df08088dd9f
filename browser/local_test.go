package browser

import (
	"net/http"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestLocalStays(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	post := func(path, body string) {
		t.Helper()
		testnode.Post(t, address, path, body).Want(t, http.StatusOK)
	}
	apply(t, address, `{"name": "Guns", "range": {"min": 1, "max": 9}, "rpcs": [
		{"name": "Fire", "id": 1, "direction": "client_to_server", "min_interval_ms": 100, "tolerance_ms": 30},
		{"name": "Buy", "id": 2, "direction": "client_to_server", "min_interval_ms": 100, "authority": "cluster"},
		{"name": "Open", "id": 3, "direction": "client_to_server", "target_type": "Door", "require_authenticated_sender": true,
			"require_alive_sender": true, "require_target_ownership": true, "max_distance": 2.5, "min_interval_ms": 2000, "burst": 3,
			"rate_scope": "identity", "survives_disconnect": true, "relay": true, "shadow": true}]}`)

	t.Log("definitions show their tolerance and authority")
	p := open(t, address, "registry")
	p.see(panel("Definitions"), "tolerance 30 ms", "cluster decides")
	p.visit("registry/rpc?id=1")
	p.see(panel("Rules"), "A call may come 30 ms early", "tolerance_ms: 30")
	p.visit("registry/rpc?id=2")
	p.see(panel("Rules"), "The cluster decides the interval", "authority: cluster")

	t.Log("all other rules have their badge and their line, in order")
	p.visit("registry")
	p.see(panel("Definitions"), "shadow every 2 s, burst 3 within 2.5 Door authenticated alive owner survives disconnect relay")
	p.visit("registry/rpc?id=3")
	p.see(panel("Rules"), "Goes client → server direction: client_to_server The target is of kind Door target_type: Door",
		"no further away than 2.5 max_distance: 2.5 One call in 2 s for each player, whatever the target min_interval_ms: 2000 Up to 3 calls",
		"Leaving does not reset the interval survives_disconnect: true An accepted call may be passed on")

	t.Log("eu never hands the player over")
	post("/v1/players/connect", `{"shard": "eu", "identity": "p1", "connection": "c1", "local": true}`)
	post("/v1/players/connect", `{"shard": "us", "identity": "p1", "connection": "c2", "local": true}`)
	p.visit("shards")
	p.see(panel("Latest events"), "us missed the hand-over: eu did not")
	p.visit("player?id=p1")
	p.see(panel("Moves"), "us missed the hand-over: eu did not")
	p.see(".subject", "Decided by the holder (a local stay)")
	p.see(".notice", "This stay missed its hand-over")

	t.Log("intervals that only the holder has can be lifted")
	p.see(panel("Open intervals"), "No long rate limit is running", "The holder decides this player's intervals")
	p.checkLayout("player-local")
	p.click("button", "Lift all")
	p.click("button", "Confirm")
	p.see("main", "The store had nothing to lift. us was told to lift its own.")

	t.Log("a shard's own refusals have their reasons")
	post("/v1/verdicts/report", `{"shard": "us", "verdicts": [
		{"rpc_id": 1, "reason": "arriving", "count": 3}, {"rpc_id": 1, "reason": "not_holder", "count": 2}]}`)
	p.visit("traffic")
	p.see(panel("Refusals by reason"), "arriving 3", "not_holder 2")
}

package explain

import (
	"net/http"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/store/history"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func start(t *testing.T, config node.Config) endpoint {
	t.Helper()
	e := at(t, testnode.Start(t, config).Address())
	e.Post("/v1/registry/apply", manifest)
	return e
}

func TestAPlayerIsFoundByAliasOrIdentity(t *testing.T) {
	t.Parallel()
	e := start(t, node.Config{})
	e.Post("/v1/players/connect", `{"shard": "eu", "identity": "p1", "aliases": ["Survivor"]}`)
	e.Post("/v1/players/connect", `{"shard": "eu", "identity": "p2", "aliases": ["survivor", "p1"]}`)
	e.Post("/v1/players/get", `{"player": "SURVIVOR"}`).Want(t, http.StatusOK, "players.0.identity", "p2", "players.1.identity", "p1")
	// Nobody hides a player by taking that identity as a name.
	e.Post("/v1/players/get", `{"player": "p1"}`).Want(t, http.StatusOK, "players.0.identity", "p1", "players.1.identity", "p2")
	if result := testkit.Run(t, "player", "survivor", "--server", e.Address); !strings.HasPrefix(result.Stdout, `2 players go by "survivor".`) {
		t.Errorf("got %+v", result)
	}
}

func TestTrafficCountsChecksAndReportsButNoBadRequests(t *testing.T) {
	t.Parallel()
	e := start(t, node.Config{})
	e.check("eu", "p1", loot, 3)
	e.check("eu", "p1", trial, 4)
	e.Post("/v1/payload-failures/report", `{"shard": "eu", "rpc_id": 1}`)
	e.Post("/v1/verdicts/report", `{"shard": "eu", "dropped": 2, "verdicts": [{"rpc_id": 2, "count": 50}, {"rpc_id": 77, "reason": "new_in_2030", "count": 3}]}`)
	e.Post("/v1/verdicts/traffic", `{}`).Want(t, http.StatusOK, "dropped", "2", "rpcs.0.rpc", "Mod.Open", "rpcs.2.rpc_id", "0", "total",
		`{"accepted":55,"refused":5,"shadowed":4,"payload_failures":1,"reasons":[{"reason":"not_alive","refused":0,"shadowed":4},`+
			`{"reason":"other","refused":3,"shadowed":0},{"reason":"rate_limited","refused":2,"shadowed":0}]}`)
	if dropped := testnode.Metric(t, e.Address, "history_dropped_total", "full"); dropped != 2 {
		t.Errorf("the metric says %v", dropped)
	}

	for _, bad := range [][3]string{
		{"/v1/players/get", `{}`, "player is required"},
		{"/v1/players/clear", `{"identity": "p1"}`, "say what to clear"},
		{"/v1/players/clear", `{"identity": "p1", "target_id": "crate", "all_intervals": true}`, "target_id needs rpc"},
		{"/v1/players/clear", `{"identity": "p1", "rpc": "1", "all_intervals": true}`, "cannot come with rpc"},
		{"/v1/players/clear", `{"identity": "p1", "method": "", "all_intervals": true}`, "method and shard need rpc"},
		{"/v1/players/clear", `{"identity": "p1", "rpc": "1", "target_id": "crate", "no_target": true}`, "cannot come with target_id"},
		{"/v1/players/clear", `{"identity": "p1", "rpc": "1", "everyone": true}`, "cannot come with identity"},
		{"/v1/players/clear", `{"everyone": true, "all_intervals": true}`, "everyone needs rpc"},
		{"/v1/verdicts/top", `{"limit": 101}`, "limit must be from 0 to 100"},
		{"/v1/verdicts/traffic", `{"window_seconds": -1}`, "window_seconds must be from 0 to 86400"},
		{"/v1/activity/tail", `{"cursor": "-1"}`, "is not from a reply"},
		{"/v1/activity/tail", `{"reason": "far"}`, "is not a reason"},
		{"/v1/activity/tail", `{"wait_ms": 8001}`, "wait_ms must be from 0 to 8000"},
	} {
		if reply := e.Try(bad[0], "%s", bad[1]); !strings.Contains(reply.Field("error.message"), bad[2]) {
			t.Errorf("%s %.80s: got %s", bad[0], bad[1], reply.Body)
		}
	}
	e.Post("/v1/verdicts/traffic", `{}`).Want(t, http.StatusOK, "total.accepted", "55")
}

func TestWithoutAHistoryOnlyThePresentIsKnown(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	e := start(t, node.Config{Redis: redisconn.Config{URL: server.URL()}, History: history.Config{Retention: history.Off, AbuseLimit: history.Off}})
	e.Post("/v1/players/connect", `{"shard": "eu", "identity": "p1", "aliases": ["One"]}`)
	e.check("eu", "p1", loot, 2)
	e.Post("/v1/verdicts/report", `{"shard": "eu", "request_id": "1", "verdicts": [{"rpc_id": 2, "count": 1}]}`)
	e.Post("/v1/players/get", `{"player": "p1"}`).Want(t, http.StatusOK,
		"retention_seconds", "0", "players.0.holder", "eu", "players.0.intervals.0.rpc", "Mod.Loot", "players.0.refusals", "[]", "players.0.aliases", "[]")
	for _, path := range []string{"/v1/verdicts/top", "/v1/verdicts/traffic", "/v1/activity/tail"} {
		e.Try(path, `{}`).Want(t, http.StatusNotFound, "error.message", "node n1 keeps no history: its --history-retention is 0")
	}
	if keys, err := server.Do(t.Context(), "KEYS", "*history*").StringSlice(); err != nil || len(keys) > 0 {
		t.Errorf("Redis holds %q (%v)", keys, err)
	}
}

func TestAbuseIsRaisedWithoutAHistory(t *testing.T) {
	t.Parallel()
	e := start(t, node.Config{History: history.Config{Retention: history.Off, AbuseLimit: 5}})
	e.check("eu", "p1", open, 3)
	e.Post("/v1/verdicts/report", `{"shard": "eu", "request_id": "1", "verdicts": [{"rpc_id": 2, "reason": "too_far", "count": 3, "identity": "p1"}]}`)
	e.Post("/v1/messages/receive", `{"shard": "eu", "wait_ms": 8000}`).Want(t, http.StatusOK,
		"deliveries.0.sender", "p1", "deliveries.0.text", "6 refusals in a minute, mostly Mod.Open too_far")
}

func TestAStoppingNodeFlushesItsHistory(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	running := testnode.Start(t, node.Config{Redis: redisconn.Config{URL: server.URL()}})
	at(t, running.Address()).check("eu", "p1", open, 1)
	running.Stop(t.Context())
	if keys, err := server.Do(t.Context(), "KEYS", "*history*:r:p1").StringSlice(); err != nil || len(keys) != 1 {
		t.Errorf("Redis holds %q (%v)", keys, err)
	}
}

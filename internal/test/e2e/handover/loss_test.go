package handover

import (
	"testing"

	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// The file has the shard's last heartbeat, so only the restart itself shows the loss.
func TestAShardLearnsThatRedisCameBackFromAnOlderFile(t *testing.T) {
	t.Parallel()
	redis := testkit.Redis(t, "--appendonly", "no")
	config := longHandoverWait()
	config.Redis = redisconn.Config{URL: redis.URL()}
	a := start(t, config)
	a.post("players/connect", `{"shard": "eu", "identity": "p1", "connection": "c1"}`).has()
	checkpoint := a.post("shards/sync", `{"shard": "us"}`).has("outcome", "alive").Field("checkpoint")

	testkit.Must(t, redis.Do(t.Context(), "SAVE").Err())
	a.join("us", "c2").has("outcome", "moved")
	redis.Kill()
	testkit.Must(t, redis.Up(testkit.Context(t)))
	a.post("players/get", `{"player": "p1"}`).has("players.0.holder", "eu")

	expired := a.post("shards/sync", `{"shard": "us", "checkpoint": %q, "wait_ms": 8000}`, checkpoint).has("outcome", "expired")
	a.post("players/connect", `{"shard": "us", "identity": "p1", "connection": "c2", "local": true, "resume": true, "age_ms": 1,
		"intervals": [{"rpc_id": 1, "left_ms": 600000}]}`).has("outcome", "moved")
	a.post("shards/sync", `{"shard": "us", "checkpoint": %q}`, expired.Field("checkpoint")).has("outcome", "alive")
	a.invite().has("results.0.targets.0.shard", "us")
	a.check("us", 1).has("verdicts.0.reason", "rate_limited")
}

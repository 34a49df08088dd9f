package handover

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

const manifest = `{"modules": [{"name": "Gun", "range": {"min": 1, "max": 9}, "rpcs": [
	{"name": "Reload", "id": 1, "direction": "client_to_server", "min_interval_ms": 3600000},
	{"name": "Reward", "id": 2, "direction": "client_to_server", "min_interval_ms": 3600000, "authority": "cluster"},
	{"name": "Invite", "id": 3, "direction": "server_to_client"}]}]}`

// An endpoint is the HTTP API of one node.
type endpoint struct {
	t       *testing.T
	address string
}

// longHandoverWait returns a config for tests in which no hand-over may be missed, however busy the machine.
func longHandoverWait() (config node.Config) {
	config.Store.HandoverWait = time.Minute
	return config
}

// onEveryStore runs test with a lone node, and with two nodes on each kind of Redis.
func onEveryStore(t *testing.T, config node.Config, test func(t *testing.T, a, b endpoint)) {
	t.Helper()
	t.Run("memory", func(t *testing.T) {
		t.Parallel()
		lone := start(t, config)
		test(t, lone, lone)
	})
	onRedis := func(t *testing.T, url string) {
		first := config
		first.Redis = redisconn.Config{URL: url}
		a := start(t, first)
		second := first
		second.ID = "n2"
		second.Join = []string{a.address}
		test(t, a, endpoint{t, testnode.Start(t, second).Address()})
	}
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		onRedis(t, testkit.Redis(t).URL())
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		onRedis(t, testkit.RedisCluster(t).URL())
	})
}

func start(t *testing.T, config node.Config) endpoint {
	t.Helper()
	e := endpoint{t, testnode.Start(t, config).Address()}
	e.post("registry/apply", manifest).has()
	return e
}

type reply struct {
	testnode.Reply
	t *testing.T
}

// has expects status 200, and the fields in pairs: see [testnode.Reply.Want].
func (r reply) has(pairs ...string) reply {
	r.t.Helper()
	r.Want(r.t, http.StatusOK, pairs...)
	return r
}

func (e endpoint) post(route, format string, args ...any) reply {
	return reply{testnode.Post(e.t, e.address, "/v1/"+route, fmt.Sprintf(format, args...)), e.t}
}

// postAsync sends a request in the background.
func (e endpoint) postAsync(route, body string) <-chan reply {
	answer := make(chan reply, 1)
	go func() { answer <- e.post(route, "%s", body) }()
	return answer
}

func (e endpoint) join(shard, connection string) reply {
	return e.post("players/connect", `{"shard": %q, "identity": "p1", "connection": %q, "local": true}`, shard, connection)
}

func (e endpoint) check(shard string, rpcID int) reply {
	return e.post("check", `{"shard": %q, "calls": [{"rpc_id": %d, "sender": {"identity": "p1"}}]}`, shard, rpcID)
}

func (e endpoint) invite() reply {
	return e.post("messages/send", `{"shard": "hub", "messages": [{"rpc_id": 3, "identities": ["p1"], "text": "hi"}]}`)
}

// await repeats a request until its reply has that value.
func (e endpoint) await(route, body, path, value string) {
	e.t.Helper()
	testkit.Eventually(e.t, func() error {
		if got := e.post(route, "%s", body); got.Field(path) != value {
			return fmt.Errorf("%s is not %s: %s", path, value, got.Body)
		}
		return nil
	})
}

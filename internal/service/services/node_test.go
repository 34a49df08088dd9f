package services

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/service/metrics"
	"github.com/shardwarden/shardwarden/internal/store/history"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

// The RPCs that every testNode starts with, in module Game.
const (
	// emoteID has no rule.
	emoteID = 1001
	// healID has an interval of an hour.
	healID = 1002
	// trialID has an interval of an hour, in shadow.
	trialID = 1003
	// noticeID goes from a server to one player.
	noticeID = 1004
)

const manifest = `
modules:
  - name: Game
    version: 1
    range: {min: 1000, max: 1099}
    rpcs:
      - {name: Emote, id: 1001, direction: client_to_server}
      - {name: Heal, id: 1002, direction: client_to_server, min_interval_ms: 3600000}
      - {name: Trial, id: 1003, direction: client_to_server, min_interval_ms: 3600000, shadow: true}
      - {name: Notice, id: 1004, direction: server_to_client}
`

// A testNode has the services of one node, without Raft and without a transport. The replicated
// state, the stores and NATS are the real ones.
type testNode struct {
	*Set
	cluster *loneCluster
	metrics *metrics.Metrics
}

// startNode returns a testNode with stores in memory, which stops with the test. Each change may
// alter the config first.
func startNode(t *testing.T, changes ...func(*Config)) *testNode {
	t.Helper()
	logger := slog.New(slog.DiscardHandler)
	server, err := bus.StartServer(bus.ServerConfig{Listen: "127.0.0.1:0", RouteListen: "127.0.0.1:0", Logger: logger})
	testkit.Must(t, err)
	t.Cleanup(server.Close)
	connection, err := bus.Connect(bus.Config{Server: server, Logger: logger})
	testkit.Must(t, err)
	t.Cleanup(connection.Close)

	node := &testNode{cluster: &loneCluster{FSM: fsm.New(func(err error) { t.Error(err) })}, metrics: metrics.New("test")}
	config := Config{
		Cluster: node.cluster, Bus: connection, NATS: server, Metrics: node.metrics, Logger: logger,
		// No test is slow enough to miss a hand-over by accident.
		Store:          connstate.NewMemory(connstate.Config{HandoverWait: time.Minute}),
		Inboxes:        inbox.NewMemory(inbox.Config{}),
		History:        history.NewMemory(history.Config{}),
		StoreTimeout:   time.Minute,
		ReserveForSend: func(context.Context, int) (func(), error) { return func() {}, nil },
	}
	for _, change := range changes {
		change(&config)
	}
	node.Set, err = New(config)
	testkit.Must(t, err)
	node.Lifecycle.Open()
	var running sync.WaitGroup
	running.Go(func() { node.Run(t.Context()) })
	t.Cleanup(running.Wait)

	game, err := registry.ParseManifest([]byte(manifest))
	testkit.Must(t, err)
	_, err = node.Catalog.Apply(t.Context(), &api.ApplyRequest{Modules: api.FromManifest(game)})
	testkit.Must(t, err)
	return node
}

// storeDown is a change for startNode that makes every request for player state fail at once.
func storeDown(config *Config) {
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:0"})
	_ = client.Close() // it has no connection that could fail to close
	config.Store = connstate.NewRedis(client, connstate.Config{})
}

// newCall returns a player's call that passes the stateless rules.
func newCall(rpcID int32, identity string) *api.Call {
	return &api.Call{RpcId: rpcID, Side: string(registry.Server), Sender: &api.Sender{Identity: identity}}
}

// check returns the verdicts on calls that shard eu has received.
func (n *testNode) check(t *testing.T, calls ...*api.Call) []*api.Verdict {
	t.Helper()
	reply, err := n.Checks.Check(t.Context(), &api.CheckRequest{Shard: "eu", Calls: calls})
	testkit.Must(t, err)
	return reply.GetVerdicts()
}

// wantMetrics fails the test unless the node exports each of these lines, after "shardwarden_".
func (n *testNode) wantMetrics(t *testing.T, lines ...string) {
	t.Helper()
	reply := httptest.NewRecorder()
	n.metrics.Handler().ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		if !strings.Contains(reply.Body.String(), "\nshardwarden_"+line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

// wantCode fails the test unless err has that code.
func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || api.AsError(err).GetCode() != code {
		t.Errorf("got %v, want an error with the code %s", err, code)
	}
}

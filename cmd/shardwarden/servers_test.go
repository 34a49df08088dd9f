package main

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

func TestACommandWaitsForANodeThatIsStarting(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	_, notListening := httpclient.Status(ctx, testkit.Ports(t).Address(0), true)
	stages := []error{notListening, service.NewLifecycle("n1").CaughtUp(), nil}
	err := (&remote{Server: "n1"}).onFirstNode(ctx, httpclient.Credentials{}, func(string) error {
		stage := stages[0]
		stages = stages[1:]
		return stage
	})
	if err != nil || len(stages) > 0 {
		t.Errorf("got %v, with %d stages to go", err, len(stages))
	}
}

func TestACommandRepeatsNothingThatMayHaveTakenEffect(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	leaderless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			requests.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = w.Write(wirejson.Reply(nil, api.Errorf(api.CodeUnavailable, "the leader was lost")))
		}
	}))
	defer leaderless.Close()
	command := &remote{Server: leaderless.URL + "," + leaderless.URL, Timeout: time.Minute}
	if err := command.invoke(t.Context(), &api.RollBackModuleRequest{}, &api.RollBackModuleResponse{}); err == nil || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestACommandPassesOverAFrozenNode(t *testing.T) {
	t.Parallel()
	frozen := httptest.NewUnstartedServer(nil) // it takes connections, and never answers
	defer frozen.Close()
	command := &remote{Server: frozen.Listener.Addr().String() + "," + testnode.Start(t, node.Config{}).Address(), Timeout: time.Minute}
	testkit.Must(t, command.invoke(t.Context(), &api.DumpRequest{}, &api.DumpResponse{}))
}

func TestACommandPassesOverANodeThatWaitsForRedis(t *testing.T) {
	t.Parallel()
	config := node.Config{
		ID: "n1", Listen: testkit.Ports(t).Address(0), DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
		Redis: redisconn.Config{URL: "redis://" + testkit.Ports(t).Address(0)},
	}
	var starting sync.WaitGroup
	starting.Go(func() { _, _ = node.Start(t.Context(), config) }) // it waits until the test ends
	t.Cleanup(starting.Wait)
	testkit.Eventually(t, func() error {
		_, err := httpclient.Do(t.Context(), http.MethodGet, config.Listen, "/livez", nil)
		return err
	})
	command := &remote{Server: config.Listen + "," + testnode.Start(t, node.Config{}).Address(), Timeout: time.Minute}
	testkit.Must(t, command.invoke(t.Context(), &api.DumpRequest{}, &api.DumpResponse{}))
}

package client_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

func TestNewSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	nobody := []string{testkit.Ports(t).Address(0)}
	for _, bad := range []struct {
		config     client.Config
		code, says string
	}{
		{client.Config{Servers: nobody}, "invalid_argument", "Config.Shard is required"},
		{client.Config{Servers: nobody, Shard: strings.Repeat("x", 257)}, "limit_exceeded", "Config.Shard is 257 bytes"},
		{client.Config{Servers: nobody, Shard: "eu", Mission: "\xff"}, "invalid_argument", "Config.Mission"},
		{client.Config{Shard: "eu"}, "invalid_argument", "either Servers or GRPCServers"},
		{client.Config{Shard: "eu", Servers: nobody, GRPCServers: nobody}, "invalid_argument", "either Servers or GRPCServers"},
		{client.Config{Shard: "eu", Servers: []string{nobody[0], " "}}, "invalid_argument", "empty address"},
		{client.Config{Shard: "eu", Servers: nobody, NodeTimeout: -1}, "invalid_argument", "negative"},
		{client.Config{Shard: "eu", Servers: nobody, Timeout: time.Second}, "unavailable", nobody[0]},
		{client.Config{Shard: "eu", GRPCServers: nobody, Timeout: time.Second}, "unavailable", nobody[0]},
	} {
		t.Run(bad.code, func(t *testing.T) {
			t.Parallel()
			_, err := client.New(t.Context(), bad.config)
			if got, _ := errors.AsType[*api.Error](err); got.GetCode() != bad.code || !strings.Contains(got.GetMessage(), bad.says) {
				t.Errorf("%+v: %v, want %s with %q", bad.config, err, bad.code, bad.says)
			}
		})
	}
}

func TestErrorsHaveACodeAndWrapTheContextsError(t *testing.T) {
	t.Parallel()
	shard := dial(t, client.Config{Servers: []string{startTestNode(t)}})
	_, err := shard.Apply(testkit.Context(t), manifest(plainRPC(loot), plainRPC(1000)), registry.ApplyOptions{})
	if got, _ := errors.AsType[*api.Error](err); got.GetCode() != "id_taken" || len(got.GetConflicts()) != 2 || got.Temporary() {
		t.Errorf("a refused manifest: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = shard.Connect(ctx, "p", client.ConnectOptions{})
	if got, _ := errors.AsType[*api.Error](err); !got.Temporary() || !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled request: %v", err)
	}
	testkit.Must(t, reasonIs(shard.Check(ctx, callOf(loot, "p")), registry.Unavailable))
	check(t, shard, callOf(loot, "p"), "") // the cancelled call opened no interval
}

// Not parallel, and the node is another process: every new goroutine is the client's.
func TestCloseEndsRequestsAndLeavesNoGoroutine(t *testing.T) {
	server := testkit.Node(t, "n1")
	proxy := testkit.Proxy(t, server.GRPCAddress())
	ctx := testkit.Context(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	shard := dial(t, client.Config{GRPCServers: []string{proxy.Address()}, HeartbeatInterval: time.Millisecond})
	check(t, shard, callOf(loot, "p"), "")
	events, err := shard.Events(ctx)
	testkit.Must(t, errors.Join(err, errorOf(shard.Events(ctx)))) // the second is never read

	proxy.Set(rig.Fault{HoldReplies: true})
	var waiting sync.WaitGroup
	for _, id := range []int32{loot, 99} {
		waiting.Go(func() {
			if verdict := shard.Check(ctx, callOf(id, "q")); verdict.Reason != registry.Unavailable || !strings.Contains(verdict.Message(), "closed") {
				t.Errorf("id %d: %v", id, verdict)
			}
		})
	}
	waiting.Go(func() {
		for event, err := range events {
			t.Errorf("got %+v, %v", event, err)
		}
	})
	// Both checks are in flight once the node has judged them.
	awaitStored(t, server.Address(), "q", "intervals.0.rpc", "Mod.Loot")
	awaitMetric(t, server.Address(), 1, "requests_total", `operation="Check"`)
	shard.Close()
	waiting.Wait()
	if _, err := shard.Connect(ctx, "p", client.ConnectOptions{}); err == nil || !strings.Contains(err.Error(), "closed") {
		t.Errorf("after Close: %v", err)
	}
	proxy.Close()
}

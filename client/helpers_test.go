package client_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

const ping, loot, use, config = 1, 2, 3, 4

func manifest(rpcs ...registry.Definition) registry.Manifest {
	return registry.Manifest{Modules: []registry.Module{{Name: "Mod", Range: &registry.Range{Min: 1, Max: 999}, RPCs: rpcs}}}
}

func plainRPC(id int32) registry.Definition {
	return registry.Definition{Name: fmt.Sprint("Rpc", id), ID: id, Direction: registry.ClientToServer}
}

// dial returns a client that has registered the four RPCs. Its default timeouts
// are beyond what a busy machine needs.
func dial(t *testing.T, settings client.Config) *client.Client {
	t.Helper()
	settings.Shard, settings.Logger = cmp.Or(settings.Shard, "eu"), cmp.Or(settings.Logger, slog.New(slog.DiscardHandler))
	settings.Timeout, settings.NodeTimeout = cmp.Or(settings.Timeout, time.Minute), cmp.Or(settings.NodeTimeout, 30*time.Second)
	shard, err := client.New(testkit.Context(t), settings)
	testkit.Must(t, err)
	t.Cleanup(shard.Close)
	apply(t, shard, plainRPC(ping),
		registry.Definition{Name: "Loot", ID: loot, Direction: registry.ClientToServer, MinIntervalMS: 3_600_000},
		registry.Definition{
			Name: "Use", ID: use, Direction: registry.ClientToServer, TargetType: "Crate",
			RequireAuthenticatedSender: true, RequireAliveSender: true, RequireTargetOwnership: true, MaxDistance: 3,
		},
		registry.Definition{Name: "Config", ID: config, Direction: registry.ServerToClient})
	return shard
}

func apply(t *testing.T, shard *client.Client, rpcs ...registry.Definition) {
	t.Helper()
	_, err := shard.Apply(testkit.Context(t), manifest(rpcs...), registry.ApplyOptions{Replace: true})
	testkit.Must(t, err)
}

func callOf(id int32, identity string) *registry.Call {
	return &registry.Call{RPCID: id, Sender: registry.Sender{Identity: identity}}
}

func reasonIs(verdict client.Verdict, wanted registry.Reason) error {
	if verdict.Reason != wanted || verdict.Accepted != (wanted == "") {
		return fmt.Errorf("got %v, want %s", verdict, cmp.Or(wanted, "accepted"))
	}
	return nil
}

func check(t *testing.T, shard *client.Client, call *registry.Call, wanted registry.Reason) {
	t.Helper()
	testkit.Must(t, reasonIs(shard.Check(testkit.Context(t), call), wanted))
}

func connect(t *testing.T, shard *client.Client, identity string, wanted client.Outcome) client.Stay {
	t.Helper()
	arrival, err := shard.Connect(testkit.Context(t), identity, client.ConnectOptions{})
	if err != nil || arrival.Outcome != wanted {
		t.Fatalf("connecting %s: %s (%v), want %s", identity, arrival.Outcome, err, wanted)
	}
	return arrival.Stay
}

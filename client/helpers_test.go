package client_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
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
// are long enough for a busy machine.
func dial(t *testing.T, settings client.Config) *client.Client {
	t.Helper()
	settings.Shard = cmp.Or(settings.Shard, "eu")
	settings.Logger = cmp.Or(settings.Logger, slog.New(slog.DiscardHandler))
	settings.Timeout = cmp.Or(settings.Timeout, time.Minute)
	settings.NodeTimeout = cmp.Or(settings.NodeTimeout, 30*time.Second)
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

// onRequest puts hook between a client and the network, for the unary requests of one type.
// send passes the request on.
func onRequest[Request any](hook func(request Request, send func() error) error) []grpc.DialOption {
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(func(
		ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		send := func() error { return invoke(ctx, method, request, reply, conn, options...) }
		if typed, ok := request.(Request); ok {
			return hook(typed, send)
		}
		return send()
	})}
}

func next[T any](t *testing.T, channel chan T) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-testkit.Context(t).Done():
		t.Fatal("nothing came")
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func verdictOf(verdict client.Verdict, _ bool) client.Verdict { return verdict }

// awaitMetric waits until a node's metric has reached at least that value.
func awaitMetric(t *testing.T, address string, wanted float64, name, label string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if got := testnode.Metric(t, address, name, label); got < wanted {
			return fmt.Errorf("%s{%s} is %v, want %v", name, label, got, wanted)
		}
		return nil
	})
}

// awaitRequests waits until a node has had that many more requests of an operation.
func awaitRequests(t *testing.T, address, operation string, more float64) {
	t.Helper()
	label := fmt.Sprintf("operation=%q", operation)
	awaitMetric(t, address, testnode.Metric(t, address, "requests_total", label)+more, "requests_total", label)
}

// startTestNode starts a node that misses no hand-over because the machine is busy.
func startTestNode(t *testing.T) (address string) {
	t.Helper()
	return testnode.Start(t, node.Config{Store: connstate.Config{HandoverWait: 8 * time.Second}}).Address()
}

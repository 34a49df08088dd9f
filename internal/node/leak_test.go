package node

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/auth/secret"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// TestMain fails if any test leaves a goroutine behind. The exception is hashicorp/raft's:
// it never resolves a future that is still queued when it shuts down.
func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/raft.(*deferError).Error"))
}

// secureConfig returns the config of a node that needs tokens, and its admin token.
func secureConfig(t *testing.T) (Config, string) {
	token := access.NewToken()
	config := Config{
		ID: "n1", Listen: "127.0.0.1:0", DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler),
		SecretFile: filepath.Join(t.TempDir(), "cluster.secret"), FirstTokenHash: access.Hash(token),
	}
	testkit.Must(t, os.WriteFile(config.SecretFile, []byte(secret.New()), 0o600))
	return config, token
}

func start(t *testing.T, config Config) *Node {
	n, err := Start(testkit.Context(t), config)
	testkit.Must(t, err)
	t.Cleanup(n.Kill)
	return n
}

// openEverything opens each kind of stream and connection, and returns once the node
// serves them. They stay open until the test ends.
func openEverything(t *testing.T, n *Node, token string) {
	ctx := testkit.Context(t)
	credentials := httpclient.Credentials{Token: token}
	conn, err := grpc.NewClient("passthrough:///"+n.self.GRPCAddress, credentials.DialOptions()...)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	client := api.NewShardwardenClient(conn)

	checks, err := client.CheckStream(ctx)
	testkit.Must(t, err)
	testkit.Must(t, checks.Send(&api.CheckStreamRequest{Shard: "eu"}))
	syncs, err := client.SyncStream(ctx)
	testkit.Must(t, err)
	testkit.Must(t, syncs.Send(&api.SyncStreamRequest{Shard: "eu"}))
	inbox, err := client.ReceiveStream(ctx)
	testkit.Must(t, err)
	testkit.Must(t, inbox.Send(&api.ReceiveStreamRequest{Shard: "eu"}))
	updates, err := client.WatchRegistry(ctx, &api.WatchRegistryRequest{})
	testkit.Must(t, err)
	events, err := client.WatchEvents(ctx, &api.WatchEventsRequest{})
	testkit.Must(t, err)
	for _, stream := range []grpc.ClientStream{checks, syncs, inbox, updates, events} {
		if header, _ := stream.Header(); header == nil {
			t.Fatalf("%T did not start: %v", stream, stream.RecvMsg(&api.Error{}))
		}
	}

	listener, err := nats.Connect(n.NATSAddress(), nats.Token(token), nats.NoReconnect())
	testkit.Must(t, err)
	t.Cleanup(listener.Close)
	_, err = credentials.Do(ctx, http.MethodGet, n.Address(), "/metrics", nil)
	testkit.Must(t, err)
}

func TestAClusterThatIsStoppedOrKilledLeaksNoGoroutine(t *testing.T) {
	t.Parallel()
	config, token := secureConfig(t)
	config.Redis = redisconn.Config{URL: testkit.Redis(t).URL()}
	config.Store = connstate.Config{Timeout: time.Minute}
	first := start(t, config)
	config.ID = "n2"
	config.DataDir = t.TempDir()
	config.Join = []string{first.Address()}
	second := start(t, config)
	openEverything(t, first, token)
	openEverything(t, second, token)

	second.Stop(context.WithoutCancel(t.Context()))
	first.Kill()
}

func TestAStartThatFailsLeaksNoGoroutine(t *testing.T) {
	t.Parallel()
	// The seed accepts the connection, which shows that every step before the join has run.
	seed, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = seed.Close() })
	ctx, cancel := context.WithCancel(testkit.Context(t))
	defer cancel()
	go func() {
		if conn, err := seed.Accept(); err == nil {
			cancel()
			_ = conn.Close()
		}
	}()
	config, _ := secureConfig(t)
	config.SharedStore = connstate.NewMemory(connstate.Config{})
	config.Join = []string{seed.Addr().String()}
	if _, err := Start(ctx, config); err == nil || ctx.Err() == nil {
		t.Fatalf("got %v, want a start that fails while it joins", err)
	}
}

package transport_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

const ping, loot = 1, 2

type grpcNode struct {
	api.ShardwardenClient
	conn *grpc.ClientConn
	node testnode.Node
}

// startGRPCNode starts a node that knows ping and loot.
func startGRPCNode(t *testing.T, config node.Config) grpcNode {
	t.Helper()
	started := testnode.Start(t, config)
	conn := testnode.Dial(t, testnode.GRPCAddress(t, started.Address()))
	n := grpcNode{api.NewShardwardenClient(conn), conn, started}
	n.apply(t, &api.Module{Name: "Mod", Range: &api.Range{Min: 1, Max: 1 << 20}, Rpcs: []*api.Definition{
		{Name: "Ping", Id: ping, Direction: "client_to_server"},
		{Name: "Loot", Id: loot, Direction: "client_to_server", MinIntervalMs: 3_600_000},
	}})
	return n
}

func (n grpcNode) apply(t *testing.T, module *api.Module) {
	t.Helper()
	testkit.Eventually(t, func() error { // a busy machine may miss a write's deadline
		_, err := n.Apply(testkit.Context(t), &api.ApplyRequest{Modules: []*api.Module{module}})
		return err
	})
}

func (n grpcNode) backup(t *testing.T) (parts [][]byte) {
	t.Helper()
	stream, err := n.Backup(testkit.Context(t), &api.BackupRequest{})
	testkit.Must(t, err)
	for {
		part, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return parts
		}
		testkit.Must(t, err)
		parts = append(parts, part.GetData())
	}
}

func (n grpcNode) restore(t *testing.T, parts [][]byte, dryRun bool) (*api.RestoreResponse, error) {
	t.Helper()
	stream, err := n.Restore(testkit.Context(t))
	testkit.Must(t, err)
	for i, part := range parts {
		_ = stream.Send(&api.RestoreRequest{Data: part, DryRun: dryRun && i == 0}) // CloseAndRecv gives the cause
	}
	return stream.CloseAndRecv()
}

func wantError(t *testing.T, err error, code codes.Code, ours string) {
	t.Helper()
	reply := status.Convert(err)
	if reply.Code() != code || len(reply.Details()) != 1 {
		t.Fatalf("got %v with details %v, want %v", err, reply.Details(), code)
	}
	detail, _ := reply.Details()[0].(*api.Error)
	if detail.GetCode() != ours {
		t.Fatalf("the detail is %v, want code %s", detail, ours)
	}
}

func TestErrorsCarryTheirCode(t *testing.T) {
	t.Parallel()
	n, ctx := startGRPCNode(t, node.Config{}), testkit.Context(t)
	_, err := n.Connect(ctx, &api.ConnectRequest{Shard: "eu"})
	wantError(t, err, codes.InvalidArgument, "invalid_argument")
	_, err = n.Claim(ctx, &api.ClaimRequest{Shard: "eu", Identity: "p", Module: strings.Repeat("x", 257)})
	wantError(t, err, codes.ResourceExhausted, "limit_exceeded")
	_, err = n.RemoveMember(ctx, &api.RemoveMemberRequest{Id: "n9"})
	wantError(t, err, codes.NotFound, "not_found")

	var rivals []*api.Module
	for i := range int32(500) {
		rivals = append(rivals, &api.Module{Name: fmt.Sprint(strings.Repeat("Rival", 40), i), Range: &api.Range{Min: i + 1, Max: i + 1}})
	}
	_, err = n.Apply(ctx, &api.ApplyRequest{Modules: rivals})
	wantError(t, err, codes.FailedPrecondition, "range_overlap")
	if detail := api.AsError(err); len(detail.GetConflicts()) < 2 {
		t.Errorf("%d conflicts, want as many as fit a status", len(detail.GetConflicts()))
	}

	_, err = n.Check(ctx, &api.CheckRequest{Shard: strings.Repeat("x", 4<<20)})
	if status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a message over 4 MiB: %v", err)
	}
	if got := testnode.Metric(t, n.node.Address(), "requests_total", `operation="Connect"`, `code="invalid_argument"`); got != 1 {
		t.Errorf("%v refused connects were counted, want 1", got)
	}
}

func TestReflection(t *testing.T) {
	t.Parallel()
	stream, err := grpc_reflection_v1.NewServerReflectionClient(startGRPCNode(t, node.Config{}).conn).ServerReflectionInfo(testkit.Context(t))
	testkit.Must(t, err)
	testkit.Must(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: "shardwarden.v1.Shardwarden"},
	}))
	reply, err := stream.Recv()
	testkit.Must(t, err)
	if files := reply.GetFileDescriptorResponse().GetFileDescriptorProto(); len(files) < 2 {
		t.Errorf("want the service's file and its imports, got %v", reply)
	}
}

func TestStoppingTurnsUnhealthyAndEndsStreams(t *testing.T) {
	t.Parallel()
	n, ctx := startGRPCNode(t, node.Config{}), testkit.Context(t)
	health, err := grpc_health_v1.NewHealthClient(n.conn).Watch(ctx, &grpc_health_v1.HealthCheckRequest{Service: "shardwarden.v1.Shardwarden"})
	testkit.Must(t, err)
	wantHealth := func(wanted grpc_health_v1.HealthCheckResponse_ServingStatus) {
		t.Helper()
		if reply, err := health.Recv(); reply.GetStatus() != wanted {
			t.Fatalf("health is %v (%v), want %v", reply, err, wanted)
		}
	}
	wantHealth(grpc_health_v1.HealthCheckResponse_SERVING)
	checks, watch, events := n.checks(t), n.watch(t, ""), n.events(t)
	checks.send(t, 1, "eu", ping)
	checks.want(t, 1, "accepted")
	watch.next(t)

	go n.node.Stop(ctx)
	wantHealth(grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	for _, stream := range []grpc.ClientStream{checks, watch, events} {
		wantError(t, stream.RecvMsg(&api.DumpRequest{}), codes.Unavailable, "unavailable")
	}
}

func (n grpcNode) events(t *testing.T) api.Shardwarden_WatchEventsClient {
	t.Helper()
	stream, err := n.WatchEvents(testkit.Context(t), &api.WatchEventsRequest{})
	testkit.Must(t, err)
	_, err = stream.Header()
	testkit.Must(t, err)
	return stream
}

func TestEventStream(t *testing.T) {
	t.Parallel()
	n, ctx := startGRPCNode(t, node.Config{}), testkit.Context(t)
	events := n.events(t)
	_, first := n.Connect(ctx, &api.ConnectRequest{Shard: "eu", Identity: "p"})
	_, second := n.Connect(ctx, &api.ConnectRequest{Shard: "us", Identity: "p"})
	_, third := n.Disconnect(ctx, &api.DisconnectRequest{Shard: "us", Identity: "p"})
	_, fourth := n.FinishMission(ctx, &api.FinishMissionRequest{All: true})
	testkit.Must(t, errors.Join(first, second, third, fourth))
	var got []string
	for range 3 {
		event, err := events.Recv()
		testkit.Must(t, err)
		got = append(got, fmt.Sprintf("%s by %s: %s>%s %s %v", event.GetKind(), event.GetNode(), event.GetFromShard(), event.GetShard(), event.GetIdentity(), event.GetAll()))
	}
	if wanted := []string{"move by n1: eu>us p false", "disconnect by n1: >us p false", "mission_finish by n1: >  true"}; !slices.Equal(got, wanted) {
		t.Errorf("got %q, want %q", got, wanted)
	}
}

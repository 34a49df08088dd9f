package transport_test

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/passed"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

type checks struct {
	api.Shardwarden_CheckStreamClient
}

func (n grpcNode) checks(t *testing.T) checks {
	t.Helper()
	stream, err := n.CheckStream(testkit.Context(t))
	testkit.Must(t, err)
	return checks{stream}
}

func (c checks) send(t *testing.T, batch uint64, shard string, ids ...int32) {
	t.Helper()
	request := &api.CheckStreamRequest{Id: batch, Shard: shard}
	for _, id := range ids {
		request.Calls = append(request.Calls, &api.Call{RpcId: id, Sender: &api.Sender{Identity: "p"}})
	}
	testkit.Must(t, c.Send(request))
}

// want reads the next reply. wanted has "accepted" or a reason for each call, or else
// the code of an error.
func (c checks) want(t *testing.T, batch uint64, wanted ...string) *api.CheckStreamResponse {
	t.Helper()
	reply, err := c.Recv()
	testkit.Must(t, err)
	var got []string
	if reply.GetError() != nil {
		got = append(got, reply.GetError().GetCode())
	}
	for _, verdict := range reply.GetVerdicts() {
		got = append(got, cmp.Or(verdict.GetReason(), "accepted"))
	}
	got = append(got, slices.Repeat([]string{"accepted"}, int(reply.GetPassed()))...)
	for _, exception := range reply.GetExceptions() {
		for i := range exception.GetCount() {
			got[len(reply.GetVerdicts())+int(exception.GetIndex()+i)] = exception.GetVerdict().GetReason()
		}
	}
	if reply.GetId() != batch || !slices.Equal(got, wanted) {
		t.Fatalf("batch %d got %q, want batch %d with %q", reply.GetId(), got, batch, wanted)
	}
	return reply
}

func TestBadBatchDoesNotEndTheStream(t *testing.T) {
	t.Parallel()
	stream := startGRPCNode(t, node.Config{}).checks(t)
	stream.send(t, 1, "", ping)
	stream.want(t, 1, "invalid_argument")
	stream.send(t, 2, "eu", slices.Repeat([]int32{loot}, 4097)...)
	stream.want(t, 2, "limit_exceeded")
	stream.send(t, 3, "eu", loot, 99, loot, ping)
	stream.want(t, 3, "accepted", "unregistered", "rate_limited", "accepted")
}

func TestEveryBatchIsAnsweredBeforeTheStreamEnds(t *testing.T) {
	t.Parallel()
	const batches = 500 // more than are judged at once
	stream := startGRPCNode(t, node.Config{}).checks(t)
	for batch := range uint64(batches) {
		stream.send(t, batch, "eu", loot)
	}
	testkit.Must(t, stream.CloseSend())
	answered, accepted := map[uint64]bool{}, 0
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		testkit.Must(t, err)
		answered[reply.GetId()] = true
		if reply.GetVerdicts()[0].GetAccepted() {
			accepted++
		}
	}
	if len(answered) != batches || accepted != 1 {
		t.Errorf("%d batches answered and %d accepted, want %d and 1", len(answered), accepted, batches)
	}
}

func TestBatchThatWaitsForRedisDelaysNoOther(t *testing.T) {
	t.Parallel()
	proxy := testkit.Proxy(t, testkit.Redis(t).Address())
	stream := startGRPCNode(t, node.Config{Redis: redisconn.Config{URL: "redis://" + proxy.Address()}}).checks(t)
	proxy.Set(rig.Fault{HoldReplies: true})
	stream.send(t, 1, "eu", loot)
	stream.send(t, 2, "eu", ping)
	stream.want(t, 2, "accepted")
	proxy.Set(rig.Fault{})
	stream.want(t, 1, "accepted")
}

func TestBatchWithAnUnknownIDDelaysNoOther(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 2, "--redis", testkit.Redis(t).URL())
	leader := testkit.Leader(t, nodes)
	follower := grpcNode{ShardwardenClient: api.NewShardwardenClient(testnode.Dial(t, testkit.Except(nodes, leader)[0].GRPCAddress()))}
	follower.apply(t, &api.Module{Name: "Mod", Range: &api.Range{Min: 1, Max: 9}, Rpcs: []*api.Definition{{Name: "Ping", Id: ping, Direction: "client_to_server"}}})
	stream := follower.checks(t)
	stream.send(t, 0, "eu", ping)
	stream.want(t, 0, "accepted")

	// A frozen leader keeps the catch-up waiting, for a quarter of a second. A
	// machine that stalls for that long spoils a round, so the round is repeated.
	testkit.Eventually(t, func() error {
		leader.Signal(syscall.SIGSTOP)
		defer leader.Signal(syscall.SIGCONT)
		stream.send(t, 1, "eu", 99)
		stream.send(t, 2, "eu", ping)
		first, err := stream.Recv()
		testkit.Must(t, err)
		if first.GetId() == 1 {
			stream.want(t, 2, "accepted")
			return errors.New("the unknown id was answered first")
		}
		stream.want(t, 1, "unregistered")
		return nil
	})
}

func TestPassedCallsNeedOnlyTheRateRule(t *testing.T) {
	t.Parallel()
	stream := startGRPCNode(t, node.Config{}).checks(t)
	wire, err := proto.Marshal(&api.PassedCalls{Calls: []*api.PassedCall{
		{RpcId: loot, Identity: "p"}, {RpcId: loot, Identity: "p", TargetId: "other"}, {RpcId: ping, Identity: "p"},
		{RpcId: 99, Identity: "p"}, {RpcId: loot, Identity: strings.Repeat("p", 257)},
	}})
	testkit.Must(t, err)
	wire = passed.Append(wire, &passed.Call{RPCID: loot, Identity: "p", Target: "\xff"})
	testkit.Must(t, stream.Send(&api.CheckStreamRequest{Id: 1, Shard: "eu", Calls: []*api.Call{{RpcId: loot, Sender: &api.Sender{Identity: "p"}}}, Passed: wire}))
	stream.want(t, 1, "accepted", "rate_limited", "accepted", "accepted", "unregistered", "invalid_call", "invalid_call")

	testkit.Must(t, stream.Send(&api.CheckStreamRequest{Id: 2, Shard: "eu", Passed: wire[:len(wire)-1]}))
	stream.want(t, 2, "invalid_argument")
	testkit.Must(t, stream.Send(&api.CheckStreamRequest{Id: 3, Shard: "eu", Passed: bytes.Repeat(passed.Append(nil, &passed.Call{}), 4097)}))
	stream.want(t, 3, "limit_exceeded")
}

func TestCallsThatTheStoreFailedShareAnException(t *testing.T) {
	t.Parallel()
	server := testkit.Redis(t)
	n := startGRPCNode(t, node.Config{Redis: redisconn.Config{URL: server.URL()}, Store: connstate.Config{Timeout: time.Second}})
	server.Kill()
	var wire []byte
	for _, id := range []int32{loot, loot, loot, ping, 99, loot} {
		wire = passed.Append(wire, &passed.Call{RPCID: id, Identity: "p"})
	}
	stream := n.checks(t)
	testkit.Must(t, stream.Send(&api.CheckStreamRequest{Id: 1, Shard: "eu", Passed: wire}))
	reply := stream.want(t, 1, "unavailable", "unavailable", "unavailable", "accepted", "unregistered", "unavailable")
	if len(reply.GetExceptions()) != 3 {
		t.Errorf("want one exception for the first three calls, got %v", reply)
	}
}

func TestEventStreamEndsWhenTheNodeLosesNATS(t *testing.T) {
	t.Parallel()
	outside, err := bus.StartServer(bus.ServerConfig{Listen: "127.0.0.1:0", RouteListen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	t.Cleanup(outside.Close)
	n := startGRPCNode(t, node.Config{NATSURL: "nats://" + outside.Addr().String()})
	events := n.events(t)
	outside.Close()
	_, err = events.Recv()
	wantError(t, err, codes.Unavailable, "unavailable")
	_, err = n.events(t).Recv()
	wantError(t, err, codes.Unavailable, "unavailable")
}

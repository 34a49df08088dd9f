package transport_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// invokeBroken sends request with the byte 0xFF for each ~, as a stub that does not check its strings would.
func (n grpcNode) invokeBroken(t *testing.T, method string, request, reply proto.Message) error {
	t.Helper()
	encoded, err := proto.Marshal(request)
	testkit.Must(t, err)
	raw := &emptypb.Empty{}
	raw.ProtoReflect().SetUnknown(bytes.ReplaceAll(encoded, []byte("~"), []byte{0xFF}))
	return n.conn.Invoke(testkit.Context(t), method, raw, reply)
}

func TestBrokenTextOverGRPCAffectsOnlyItsItem(t *testing.T) {
	t.Parallel()
	n := startGRPCNode(t, node.Config{})

	checked := &api.CheckResponse{}
	testkit.Must(t, n.invokeBroken(t, api.Shardwarden_Check_FullMethodName, &api.CheckRequest{Shard: "eu", Calls: []*api.Call{
		{RpcId: loot, Sender: &api.Sender{Identity: "p"}, Target: &api.Target{Id: "~", Position: []float64{1, 2}}},
		{RpcId: loot, Sender: &api.Sender{Identity: "p"}},
	}}, checked))
	if verdicts := checked.GetVerdicts(); verdicts[0].GetMessage() != "target.id is not valid UTF-8" || !verdicts[1].GetAccepted() {
		t.Errorf("got %v", checked)
	}

	sent := &api.SendResponse{}
	n.apply(t, &api.Module{Name: "Mod", Rpcs: []*api.Definition{{Name: "Tell", Id: 3, Direction: "server_to_server"}}})
	testkit.Must(t, n.invokeBroken(t, api.Shardwarden_Send_FullMethodName, &api.SendRequest{Shard: "eu", RequestId: "1", Messages: []*api.Message{
		{RpcId: 3, Shards: []string{"us"}, Text: "~"},
		{RpcId: 3, Shards: []string{"us"}, Payload: []byte("~")},
	}}, sent))
	if results := sent.GetResults(); results[0].GetReason() != "invalid_message" || !results[1].GetAccepted() {
		t.Errorf("got %v", sent)
	}

	batch := &api.PlayerBatchResponse{}
	testkit.Must(t, n.invokeBroken(t, api.Shardwarden_PlayerBatch_FullMethodName, &api.PlayerBatchRequest{Shard: "eu", Connects: []*api.ConnectRequest{
		{Identity: "q", Aliases: []string{"Zo~", strings.Repeat("é", 200)}},
		{Identity: "r", Connection: "~"},
	}}, batch))
	if failures := batch.GetFailures(); len(failures) != 1 || failures[0].GetIndex() != 1 || batch.GetConnects()[0].GetOutcome() != "new" {
		t.Errorf("got %v", batch)
	}
	testkit.Eventually(t, func() error {
		for _, alias := range []string{"Zo\uFFFD", strings.Repeat("é", 128)} {
			found, err := n.GetPlayer(testkit.Context(t), &api.GetPlayerRequest{Player: alias})
			if len(found.GetPlayers()) != 1 {
				return fmt.Errorf("%q finds %v (%w)", alias, found, err)
			}
		}
		return nil
	})

	err := n.invokeBroken(t, api.Shardwarden_Check_FullMethodName, &api.CheckRequest{Shard: "~"}, checked)
	wantError(t, err, codes.InvalidArgument, api.CodeInvalidArgument)
}

package transport_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// These benchmarks time whole checks over loopback, the caller's share included. The RPC
// has no interval, so no store takes part.
func startBenchmarkNode(b *testing.B) (address string) {
	address = testnode.Start(b, node.Config{}).Address()
	testnode.Post(b, address, "/v1/registry/apply", `{"modules": [{"name": "Mod", "range": {"min": 1, "max": 1},
		"rpcs": [{"name": "Ping", "id": 1, "direction": "client_to_server"}]}]}`).Want(b, http.StatusOK)
	return address
}

// BenchmarkHTTPCheck shows what wirejson's fast decoder is worth. An escape in the first
// name sends a body to the decoder that uses reflection.
func BenchmarkHTTPCheck(b *testing.B) {
	const call = `{"rpc_id": 1, "side": "server", "call_id": "eu-1/8812",
		"sender": {"identity": "p1", "player": {"identity": "p1", "alive": 1, "position": [10.25, 0, -10]}},
		"target": {"id": "crate-7", "kinds": ["Crate", "ItemBase"], "position": [11, 0, -10]}}`
	url := "http://" + startBenchmarkNode(b) + "/v1/check"
	client := &http.Client{Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	for _, c := range []struct {
		name, shardField string
		calls            int
	}{
		{"1 call/fast", "shard", 1},
		{"1 call/reflection", `\u0073hard`, 1},
		{"100 calls/fast", "shard", 100},
		{"100 calls/reflection", `\u0073hard`, 100},
	} {
		body := []byte(`{"` + c.shardField + `": "eu-1", "calls": [` + strings.Repeat(call+",", c.calls-1) + call + `]}`)
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				reply, err := client.Post(url, "application/json", bytes.NewReader(body))
				testkit.Must(b, err)
				_, err = io.Copy(io.Discard, reply.Body)
				testkit.Must(b, err)
				testkit.Must(b, reply.Body.Close())
				if reply.StatusCode != http.StatusOK {
					b.Fatal(reply.Status)
				}
			}
		})
	}
}

func BenchmarkGRPCCheck(b *testing.B) {
	client := api.NewShardwardenClient(testnode.Dial(b, testnode.GRPCAddress(b, startBenchmarkNode(b))))
	calls := []*api.Call{{RpcId: 1, Sender: &api.Sender{Identity: "p1"}}}
	b.Run("unary", func(b *testing.B) {
		for b.Loop() {
			_, err := client.Check(b.Context(), &api.CheckRequest{Shard: "eu-1", Calls: calls})
			testkit.Must(b, err)
		}
	})
	b.Run("stream", func(b *testing.B) {
		stream, err := client.CheckStream(b.Context())
		testkit.Must(b, err)
		for b.Loop() {
			testkit.Must(b, stream.Send(&api.CheckStreamRequest{Shard: "eu-1", Calls: calls}))
			_, err := stream.Recv()
			testkit.Must(b, err)
		}
	})
}

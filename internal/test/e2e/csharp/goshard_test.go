//go:build csharp

package csharp

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

type note struct {
	Text string `json:"text"`
}

// startGoShard returns the name of a shard that answers each message in capitals.
func startGoShard(t *testing.T, node *rig.Node, id int32) string {
	shard, err := client.New(testkit.Context(t), client.Config{Servers: []string{node.Address()}, Shard: "go", Token: node.Credentials.Token})
	testkit.Must(t, err)
	t.Cleanup(shard.Close)
	messenger, err := shard.NewMessenger(client.MessengerConfig{OnError: func(error) {}}) // later tests send to everyone
	testkit.Must(t, err)
	echo(t, messenger, client.RPC[note]{ID: id, Type: "json"}, func(n note) note { return note{strings.ToUpper(n.Text)} })
	echo(t, messenger, client.RPC[*wrapperspb.StringValue]{ID: id, Type: "protobuf", Codec: client.Protobuf{}},
		func(s *wrapperspb.StringValue) *wrapperspb.StringValue {
			return wrapperspb.String(strings.ToUpper(s.GetValue()))
		})
	messenger.Start()
	return "go"
}

func echo[T any](t *testing.T, messenger *client.Messenger, rpc client.RPC[T], answer func(T) T) {
	queue := client.NewQueue(messenger, rpc)
	client.Handle(messenger, rpc, func(request client.Request[T]) {
		if _, err := queue.Schedule(answer(request.Value), client.Targets{Shards: []string{request.From.Shard}}); err != nil {
			t.Error(err)
		}
		messenger.Flush()
	})
}

// fireOnGoShard takes "NAME PLAYER RPC". It joins the player on a new Go shard, and has them
// call the RPC until they are refused. It returns the hand-over and the accepted calls.
// The player stays joined.
func fireOnGoShard(t *testing.T, node *rig.Node, request string) string {
	var name string
	var call registry.Call
	_, err := fmt.Sscan(request, &name, &call.Sender.Identity, &call.RPCID)
	testkit.Must(t, err)
	shard, err := client.New(testkit.Context(t), client.Config{
		Servers: []string{node.Address()}, Shard: name, Token: node.Credentials.Token, Logger: slog.New(slog.DiscardHandler),
	})
	testkit.Must(t, err)
	t.Cleanup(shard.Close)

	player := shard.Join(call.Sender.Identity, client.ConnectOptions{})
	<-player.Ready()
	arrival, err := player.Arrival()
	testkit.Must(t, err)
	accepted := 0
	for shard.Check(t.Context(), &call).Accepted {
		accepted++
	}
	return fmt.Sprint(arrival.Handover, " ", accepted)
}

package client_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// onUpdate shows each part of the registry to see, before the client gets it.
func onUpdate(see func(context.Context, *api.WatchRegistryResponse)) []grpc.DialOption {
	return []grpc.DialOption{grpc.WithStreamInterceptor(func(
		ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		stream, err := open(ctx, desc, conn, method, options...)
		return tappedStream{stream, see}, err
	})}
}

type tappedStream struct {
	grpc.ClientStream
	see func(context.Context, *api.WatchRegistryResponse)
}

func (s tappedStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if part, ok := message.(*api.WatchRegistryResponse); ok && err == nil {
		s.see(s.Context(), part)
	}
	return err
}

func TestIDThatTheCopyLacksIsJudgedByANode(t *testing.T) {
	t.Parallel()
	servers := []string{startTestNode(t)}
	behind := dial(t, client.Config{Servers: servers, DialOptions: onUpdate(func(ctx context.Context, part *api.WatchRegistryResponse) {
		if part.GetRevision() > 1 {
			<-ctx.Done()
		}
	})})
	check(t, behind, callOf(50, "p"), registry.Unregistered)
	apply(t, dial(t, client.Config{Servers: servers, Shard: "us"}), plainRPC(50))
	check(t, behind, callOf(50, "p"), "")
	if _, known := behind.Definition(50); known || behind.Revision() != 1 {
		t.Errorf("the copy was meant to stay behind, and is at revision %d", behind.Revision())
	}
}

func TestCopyFollowsReplacementsAndRestores(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	watcher, writer := dial(t, client.Config{Servers: []string{address}}), dial(t, client.Config{Servers: []string{address}, Shard: "us"})
	backup := testnode.Get(t, address, "/v1/backup").Want(t, http.StatusOK).Body
	awaitRevision := func(wanted uint64) {
		t.Helper()
		testkit.Eventually(t, func() error {
			if got := watcher.Revision(); got != wanted {
				return fmt.Errorf("the copy is at revision %d, not %d", got, wanted)
			}
			return nil
		})
	}

	stricter := plainRPC(ping)
	stricter.RequireAliveSender = true
	changes, err := writer.Apply(testkit.Context(t), manifest(stricter), registry.ApplyOptions{})
	if err != nil || len(changes) != 1 || changes[0].Outcome != registry.Differs || changes[0].Fields[0] != "require_alive_sender" {
		t.Fatalf("without Replace: %+v, %v", changes, err)
	}
	apply(t, writer, stricter, plainRPC(50))
	check(t, writer, callOf(ping, "p"), registry.NotAlive) // its own change, at once
	awaitRevision(2)
	check(t, watcher, callOf(ping, "p"), registry.NotAlive)

	testnode.Post(t, address, "/v1/restore", backup).Want(t, http.StatusOK)
	awaitRevision(3)
	check(t, watcher, callOf(ping, "p"), "")
	check(t, watcher, callOf(50, "p"), registry.Unregistered)
}

func TestRuleFromALaterVersionIsLeftToTheNode(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	shard := dial(t, client.Config{Servers: []string{address}, DialOptions: onUpdate(func(_ context.Context, part *api.WatchRegistryResponse) {
		for _, module := range part.GetModules() {
			for _, def := range module.GetRpcs() {
				switch def.GetId() {
				case ping:
					def.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
				case config:
					def.Direction = "client_to_client"
				}
			}
		}
	})})
	known := useFrom(1)
	check(t, shard, &known, "")
	check(t, shard, callOf(ping, "p"), "")
	check(t, shard, callOf(config, "p"), registry.WrongSide)
	if got := testnode.Metric(t, address, "verdicts_total"); got != 2 {
		t.Errorf("the node judged %v calls, want 2", got)
	}
	player := shard.Join("p", client.ConnectOptions{})
	if verdict, decided := player.TryCheck(callOf(ping, "p")); decided {
		t.Errorf("a local stay decided it: %v", verdict)
	}
	check(t, shard, callOf(config, "p"), registry.WrongSide)
}

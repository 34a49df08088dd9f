package client_test

import (
	"log/slog"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// benchShard has two RPCs with every stateless rule on. loot has an interval too,
// with that burst.
func benchShard(b *testing.B, config node.Config, burst int32) *client.Client {
	b.Helper()
	shard, err := client.New(b.Context(), client.Config{
		Servers: []string{testnode.Start(b, config).Address()}, Shard: "eu", Logger: slog.New(slog.DiscardHandler),
	})
	testkit.Must(b, err)
	b.Cleanup(shard.Close)
	stateless := registry.Definition{
		Name: "Use", ID: use, Direction: registry.ClientToServer, TargetType: "Crate",
		RequireAuthenticatedSender: true, RequireAliveSender: true, RequireTargetOwnership: true, MaxDistance: 3,
	}
	rated := stateless
	rated.Name = "Loot"
	rated.ID = loot
	rated.MinIntervalMS = 500
	rated.Burst = burst
	_, err = shard.Apply(b.Context(), manifest(stateless, rated), registry.ApplyOptions{})
	testkit.Must(b, err)
	return shard
}

func fullCall(id int32, player, target string, distance float64) registry.Call {
	return registry.Call{
		RPCID:  id,
		Sender: registry.Sender{Identity: player, Player: registry.Player{Identity: player, Alive: true, Position: registry.At(10, 0, 10)}},
		Target: registry.Target{ID: target, Kinds: []string{"Crate", "ItemBase"}, Owner: player, Position: registry.At(10+distance, 0, 10)},
	}
}

// Both calls run every rule: the distance comes last.
func BenchmarkStateless(b *testing.B) {
	shard, ctx := benchShard(b, node.Config{}, 1), b.Context()
	for name, distance := range map[string]float64{"accepted": 1, "refused": 40} {
		b.Run(name, func(b *testing.B) {
			call := fullCall(use, strconv.Itoa(76561198000000001), "crate-7", distance)
			b.ReportAllocs()
			for b.Loop() {
				if shard.Check(ctx, &call).Accepted != (name == "accepted") {
					b.Fatal("wrong verdict")
				}
			}
		})
	}
}

// BenchmarkRefusedFlood has more senders than a report can name.
func BenchmarkRefusedFlood(b *testing.B) {
	shard, ctx := benchShard(b, node.Config{}, 1), b.Context()
	calls := make([]registry.Call, 2000)
	for i := range calls {
		calls[i] = fullCall(use, strconv.Itoa(76561198000000000+i), "crate-7", 40)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if shard.Check(ctx, &calls[i%len(calls)]).Accepted {
			b.Fatal("wrong verdict")
		}
	}
}

// BenchmarkRated has the client and the node in one process, for one profile of
// both. The published figures come from bench/.
func BenchmarkRated(b *testing.B) { benchRated(b, 1) }

func BenchmarkBurst(b *testing.B) { benchRated(b, 5) }

func benchRated(b *testing.B, burst int32) {
	shard, ctx := benchShard(b, node.Config{Redis: redisconn.Config{URL: testkit.Redis(b).URL()}}, burst), b.Context()
	b.SetParallelism(max(64/runtime.GOMAXPROCS(0), 1))
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			call := fullCall(loot, "player-"+strconv.Itoa(rand.IntN(50_000)), "crate-"+strconv.Itoa(rand.IntN(20)), 1)
			if verdict := shard.Check(ctx, &call); verdict.Reason == registry.Unavailable {
				b.Error(verdict)
			}
		}
	})
}

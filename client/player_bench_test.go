package client_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

// BenchmarkTryCheck runs every rule for players in random order, beside one limiter per
// key in a map. It is for tuning: the published figures come from bench/.
func BenchmarkTryCheck(b *testing.B) {
	for _, count := range []int{200, 50_000} {
		shard := benchGame(b)
		players := make([]*client.Player, count)
		identities := make([]string, count)
		for i := range players {
			identities[i] = strconv.Itoa(76561198000000000 + i)
			players[i] = shard.Join(identities[i], client.ConnectOptions{})
		}
		for _, player := range players {
			<-player.Ready()
		}
		for _, rule := range []struct {
			name  string
			id    int32
			every time.Duration
			burst int
		}{{"accepted", fire, time.Millisecond, 1000}, {"refused", loot, time.Hour, 1}} {
			b.Run(fmt.Sprintf("%d/%s/shardwarden", count, rule.name), func(b *testing.B) {
				call := fullCall(rule.id, "", "crate-7", 1)
				runChecks(b, count, func(i int) bool {
					call.Sender.Identity = identities[i]
					call.Sender.Player.Identity = identities[i]
					call.Target.Owner = identities[i]
					verdict, _ := players[i].TryCheck(&call)
					return verdict.Accepted
				})
			})
			b.Run(fmt.Sprintf("%d/%s/rate", count, rule.name), func(b *testing.B) {
				type key struct {
					identity, target string
					id               int32
				}
				var mu sync.Mutex
				limiters := map[key]*rate.Limiter{}
				for _, identity := range identities {
					limiters[key{identity, "crate-7", rule.id}] = rate.NewLimiter(rate.Every(rule.every)*100, rule.burst)
				}
				runChecks(b, count, func(i int) bool {
					mu.Lock()
					limiter := limiters[key{identities[i], "crate-7", rule.id}]
					mu.Unlock()
					return limiter.Allow()
				})
			})
		}
	}
}

// runChecks checks random players, and also reports the share of calls that were accepted.
func runChecks(b *testing.B, players int, check func(player int) bool) {
	b.ReportAllocs()
	accepted := 0
	for b.Loop() {
		if check(rand.IntN(players)) {
			accepted++
		}
	}
	b.ReportMetric(float64(accepted)/float64(b.N), "accepted/op")
}

// benchGame has the node in another process. Its clock costs what the default does, but
// runs a hundred times as fast, so that 200 players are not limited by a 1 ms rule.
func benchGame(b *testing.B) *client.Client {
	b.Helper()
	started := time.Now()
	shard, err := client.New(b.Context(), client.Config{
		Servers: []string{testkit.Node(b, "n1").Address()}, Shard: "eu", Logger: slog.New(slog.DiscardHandler),
		Clock: func() time.Duration { return 100 * time.Since(started) },
	})
	testkit.Must(b, err)
	b.Cleanup(shard.Close)
	often := registry.Definition{
		Name: "Fire", ID: fire, Direction: registry.ClientToServer, TargetType: "Crate", MinIntervalMS: 1, Burst: 1000,
		RequireAuthenticatedSender: true, RequireAliveSender: true, RequireTargetOwnership: true, MaxDistance: 3,
	}
	rarely := often
	rarely.Name = "Loot"
	rarely.ID = loot
	rarely.MinIntervalMS = 3_600_000
	rarely.Burst = 1
	_, err = shard.Apply(b.Context(), manifest(often, rarely), registry.ApplyOptions{})
	testkit.Must(b, err)
	return shard
}

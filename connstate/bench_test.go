package connstate_test

import (
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/store/redisconn"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/ratestore"
)

var redisCPU = regexp.MustCompile(`used_cpu_(?:sys|user):([\d.]+)`)

// BenchmarkMove gives Redis's time for a clean move with three intervals. It is for
// tuning the scripts: the published figures come from bench/.
func BenchmarkMove(b *testing.B) {
	ctx := b.Context()
	client, err := redisconn.Open(ctx, redisconn.Config{URL: testkit.Redis(b).URL(), Timeout: patience})
	testkit.Must(b, err)
	defer func() { _ = client.Close() }()
	store := connstate.NewRedis(client, connstate.Config{Timeout: patience})
	cpuSeconds := func() (sum float64) {
		for _, match := range redisCPU.FindAllStringSubmatch(client.Info(ctx, "cpu").Val(), -1) {
			seconds, _ := strconv.ParseFloat(match[1], 64)
			sum += seconds
		}
		return sum
	}
	var carried connstate.Carried
	for _, target := range []string{"crate-1", "crate-2", "crate-3"} {
		carried.Intervals = append(carried.Intervals, ratestore.Carried{Key: ratestore.Key{RPCID: 1, Target: target}, Left: 2 * time.Second})
	}

	var players atomic.Int64
	before := cpuSeconds()
	b.SetParallelism(128)
	b.RunParallel(func(turns *testing.PB) {
		identity := "player-" + strconv.FormatInt(players.Add(1), 10)
		for move := 0; turns.Next(); move++ {
			stay := connstate.Stay{Shard: "shard-" + strconv.Itoa(move%10), Identity: identity, Connection: strconv.Itoa(move)}
			_, connectErr := store.Connect(ctx, connstate.Connect{Stay: stay, Local: true})
			_, disconnectErr := store.Disconnect(ctx, connstate.Disconnect{Stay: stay, Transfer: true, Carried: &carried})
			if connectErr != nil || disconnectErr != nil {
				b.Error(connectErr, disconnectErr)
			}
		}
	})
	b.ReportMetric((cpuSeconds()-before)*1e6/float64(b.N), "redis-µs/op")
	b.Log(client.Info(ctx, "commandstats").Val())
}

package client_test

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

func TestNoCheckFailsWhenTheNodeInUseDoes(t *testing.T) {
	t.Parallel()
	nodes := testkit.Cluster(t, 3, "--redis", testkit.Redis(t).URL(), "--store-timeout=30s")
	var checks atomic.Int64
	for i, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			// The client is told of this node alone, and starts with it.
			victim := nodes[i]
			shard := dial(t, client.Config{Servers: []string{victim.Address()}, Shard: signal.String(), NodeTimeout: 2 * time.Second})
			ctx := testkit.Context(t)
			var done atomic.Bool
			var load sync.WaitGroup
			defer load.Wait()
			defer done.Store(true)
			for range 4 {
				load.Go(func() {
					for !done.Load() {
						if verdict := shard.Check(ctx, callOf(loot, fmt.Sprint(checks.Add(1)))); !verdict.Accepted {
							t.Error(verdict)
							return
						}
						time.Sleep(5 * time.Millisecond) // leaves the cores to other tests
					}
				})
			}
			moreChecks := func() {
				wanted := checks.Load() + 40
				testkit.Eventually(t, func() error {
					if got := checks.Load(); got < wanted {
						return fmt.Errorf("%d of %d checks", got, wanted)
					}
					return nil
				})
			}
			moreChecks()
			victim.Signal(signal)
			moreChecks()

			id := int32(100 + i)
			apply(t, shard, plainRPC(id))
			testkit.Eventually(t, func() error {
				if _, known := shard.Definition(id); !known {
					return fmt.Errorf("the copy of the registry lacks id %d", id)
				}
				return nil
			})
			done.Store(true)
			if signal != syscall.SIGKILL { // the last round needs no next
				victim.Kill()
				testkit.Must(t, victim.Up(ctx))
			}
		})
	}
}

func TestLostRepliesChangeNoAnswer(t *testing.T) {
	t.Parallel()
	address := startTestNode(t)
	proxy := testkit.Proxy(t, testnode.GRPCAddress(t, address))
	shard, ctx := dial(t, client.Config{GRPCServers: []string{proxy.Address()}, HeartbeatInterval: -1}), testkit.Context(t)
	// What the proxy loses may be a frame of HTTP/2's own, sent before the node
	// acted. A step is repeated, for a new player, until the node has had it twice.
	player := 0
	lossy := func(operation string, prepare, step func(identity string)) {
		t.Helper()
		testkit.Eventually(t, func() error {
			player++
			label := fmt.Sprintf("operation=%q", operation)
			prepare(fmt.Sprint(player))
			before := testnode.Metric(t, address, "requests_total", label)
			proxy.DropReplies(1)
			step(fmt.Sprint(player))
			if times := testnode.Metric(t, address, "requests_total", label) - before; times < 2 {
				return fmt.Errorf("the node had %s %v times", operation, times)
			}
			return nil
		})
	}
	arrive := func(identity string) { connect(t, shard, identity, client.Arrived) }

	lossy("CheckStream", arrive, func(identity string) { check(t, shard, callOf(loot, identity), "") })
	check(t, shard, callOf(loot, fmt.Sprint(player)), registry.RateLimited)
	lossy("Connect", func(string) {}, func(identity string) {
		arrival, err := shard.Connect(ctx, identity, client.ConnectOptions{Claim: []string{"Mod"}})
		if err != nil || arrival.Outcome != client.Arrived || !slices.Equal(arrival.Send, []string{"Mod"}) {
			t.Fatalf("connect: %+v, %v", arrival, err)
		}
	})
	lossy("Claim", arrive, func(identity string) {
		if claim, err := shard.Claim(ctx, client.Stay{Identity: identity}, "Mod"); !claim.Won {
			t.Fatalf("claim: %+v, %v", claim, err)
		}
	})
	lossy("Disconnect", arrive, func(identity string) {
		if outcome, err := shard.Disconnect(ctx, client.Stay{Identity: identity}); outcome != client.Cleared {
			t.Fatalf("disconnect: %s, %v", outcome, err)
		}
	})
}

package operations

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

func newClient(t *testing.T, node *rig.Node) *client.Client {
	t.Helper()
	shard, err := client.New(testkit.Context(t), client.Config{
		Servers: []string{node.Address()}, Shard: "eu-1", Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	t.Cleanup(shard.Close)
	return shard
}

func callOf(module int, identity string) *registry.Call {
	call := &registry.Call{RPCID: rpcOf(module)}
	call.Sender.Identity = identity
	return call
}

// A load calls the RPC of module 1 twice for one new player after another. The
// first call must be accepted, and the second limited.
type load struct {
	players atomic.Int64
	end     func()
}

func startLoad(t *testing.T, node *rig.Node) *load {
	t.Helper()
	shard := newClient(t, node)
	var ended atomic.Bool
	var callers sync.WaitGroup
	l := &load{end: func() {
		ended.Store(true)
		callers.Wait()
	}}
	t.Cleanup(l.end)
	for range 4 {
		callers.Go(func() {
			for range time.Tick(20 * time.Millisecond) { // leaves the nodes some CPU time
				if ended.Load() || t.Context().Err() != nil {
					return
				}
				call := callOf(1, fmt.Sprint("p", l.players.Add(1)))
				first, second := shard.Check(t.Context(), call), shard.Check(t.Context(), call)
				if t.Context().Err() == nil && (!first.Accepted || first.Degraded || second.Reason != registry.RateLimited) {
					t.Errorf("%s: first %q (%s), then %q (%s)", call.Sender.Identity, first.Reason, first.Message(), second.Reason, second.Message())
					return
				}
			}
		})
	}
	l.advance(t)
	return l
}

// advance waits until checks have gone through the cluster as it is now.
func (l *load) advance(t *testing.T) {
	t.Helper()
	goal := l.players.Load() + 20
	testkit.Eventually(t, func() error {
		if now := l.players.Load(); now < goal && !t.Failed() {
			return fmt.Errorf("the load is stuck at player %d", now)
		}
		return nil
	})
}

func (l *load) finish(t *testing.T) {
	t.Helper()
	l.advance(t)
	l.end()
	t.Logf("%d checks", 2*l.players.Load())
}

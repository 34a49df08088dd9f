package playerbatch

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// A connect is an item that tells of its results. It retries only after "unavailable".
type connect struct {
	request *api.ConnectRequest
	results chan string
}

func newConnect(identity string) *connect {
	return &connect{request: &api.ConnectRequest{Identity: identity, Connection: "c", Local: true}, results: make(chan string, 1000)}
}

func (c *connect) AddTo(batch *Batch) { batch.AddConnect(c, c.request) }

func (c *connect) Answered(reply *api.ConnectResponse) { c.results <- reply.GetOutcome() }

func (c *connect) Failed(err *api.Error) bool {
	c.results <- err.GetCode()
	return err.Temporary()
}

func (c *connect) next(t *testing.T) string {
	t.Helper()
	select {
	case result := <-c.results:
		return result
	case <-testkit.Context(t).Done():
		t.Fatalf("%s got no result", c.request.GetIdentity())
		return ""
	}
}

func (c *connect) expect(t *testing.T, want string) {
	t.Helper()
	if got := c.next(t); got != want {
		t.Fatalf("%s got %s, want %s", c.request.GetIdentity(), got, want)
	}
}

// run sends items through a proxy to a real node. They are all queued before the first batch.
func run(t *testing.T, shard string, fault rig.Fault, items ...*connect) (address string, _ *rig.Proxy) {
	t.Helper()
	address = testnode.Start(t, node.Config{}).Address()
	proxy := testkit.Proxy(t, testnode.GRPCAddress(t, address))
	proxy.Set(fault)
	life, end := context.WithCancel(t.Context())
	pool := failover.NewPool(life, failover.Config{GRPCServers: []string{proxy.Address()}, NodeTimeout: time.Minute})
	batcher := New(pool, shard, slog.New(slog.DiscardHandler))
	for _, item := range items {
		batcher.Add(item)
	}
	var running sync.WaitGroup
	running.Go(func() { batcher.Run(life) })
	t.Cleanup(func() {
		end()
		running.Wait()
		pool.Close()
	})
	return address, proxy
}

func TestMoreItemsThanFitAreSplitIntoBatches(t *testing.T) {
	t.Parallel()
	items := make([]*connect, maxItems+1)
	for i := range items {
		items[i] = newConnect(fmt.Sprint("p", i))
	}
	address, _ := run(t, "eu", rig.Fault{}, items...)
	for _, item := range items {
		item.expect(t, "new")
	}
	if batches := testnode.Metric(t, address, "requests_total", `operation="PlayerBatch"`); batches != 2 {
		t.Errorf("%d items took %v batches", len(items), batches)
	}
}

func TestLargeItemsAreSplitBelowWhatANodeTakes(t *testing.T) {
	t.Parallel()
	var claim []string
	for i := range 1000 {
		claim = append(claim, fmt.Sprintf("%0250d", i))
	}
	items := make([]*connect, 20) // 5 MB together
	for i := range items {
		items[i] = newConnect(fmt.Sprint("p", i))
		items[i].request.Claim = claim
	}
	run(t, "eu", rig.Fault{}, items...)
	for _, item := range items {
		item.expect(t, "new")
	}
}

func TestAMalformedItemFailsAlone(t *testing.T) {
	t.Parallel()
	before, bad, after := newConnect("before"), newConnect(strings.Repeat("x", 300)), newConnect("after")
	run(t, "eu", rig.Fault{}, before, bad, after)
	before.expect(t, "new")
	bad.expect(t, api.CodeLimitExceeded)
	after.expect(t, "new")
}

func TestNoItemIsBlamedForAMalformedBatch(t *testing.T) {
	t.Parallel()
	item := newConnect("p")
	run(t, "", rig.Fault{}, item)
	item.expect(t, codeBatchRefused)
}

func TestAnItemIsRepeatedUntilANodeAnswers(t *testing.T) {
	t.Parallel()
	item := newConnect("p")
	_, proxy := run(t, "eu", rig.Fault{Refuse: true}, item)
	item.expect(t, api.CodeUnavailable)
	proxy.Set(rig.Fault{})
	result := item.next(t)
	for result == api.CodeUnavailable {
		result = item.next(t)
	}
	if result != "new" {
		t.Errorf("got %s", result)
	}
}

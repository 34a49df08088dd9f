package security

import (
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// lowRate is exceeded by one caller even on a slow machine.
const lowRate = 5

// untilOverRate repeats a request until it has an error, which must be that of the rate.
func untilOverRate(t *testing.T, ask func() *api.Error) {
	t.Helper()
	ctx := testkit.Context(t)
	for served := 0; ctx.Err() == nil; served++ {
		err := ask()
		if err == nil {
			continue
		}
		if !err.Temporary() || err.GetRetryAfterMs() < 100 || !strings.Contains(err.GetMessage(), "more than 5 requests a second") {
			t.Fatalf("got %v, to retry after %d ms", err, err.GetRetryAfterMs())
		}
		if served < lowRate-1 { // a stream's opening counts too
			t.Errorf("only %d requests were served", served)
		}
		return
	}
	t.Fatal("the rate was never exceeded")
}

func errorIn(t *testing.T, body string) *api.Error {
	text := testnode.Reply{Body: body}.Field("error")
	if text == "absent" {
		return nil
	}
	failure := &api.Error{}
	must(t, httpclient.Decode([]byte(text), failure))
	return failure
}

func (m *member) rateExceeded() string {
	metrics := send(m.t, http.MethodGet, m.Address(), "/metrics", "", m.AdminToken).Body
	_, rest, _ := strings.Cut(metrics, "\nshardwarden_token_rate_exceeded_total ")
	count, _, _ := strings.Cut(rest, "\n")
	return count
}

func TestEachTokenHasARequestRateOnEveryTransport(t *testing.T) {
	t.Parallel()
	m := startMembers(t, 1, node.Config{TokenRate: lowRate})[0]
	// Each has a token of its own, which is served although those before it are over their rate.
	tokens := listOf(4, func(i int32) string { return m.shardToken(fmt.Sprint("t", i), "s") })
	clients := []api.ShardwardenClient{m.grpc(tokens[1]), m.grpc(tokens[2])}

	var last testnode.Reply
	untilOverRate(t, func() *api.Error {
		last = testnode.Send(t, http.MethodPost, m.Address(), "/v1/check", `{"shard": "s"}`, bearer(tokens[0]))
		return errorIn(t, last.Body)
	})
	if last.Status != http.StatusTooManyRequests || last.Header.Get("Retry-After") != "1" {
		t.Errorf("got %v", last)
	}

	untilOverRate(t, func() *api.Error {
		if _, err := clients[0].Check(t.Context(), &api.CheckRequest{Shard: "s"}); err != nil {
			return api.AsError(err)
		}
		return nil
	})

	stream, err := clients[1].CheckStream(testkit.Context(t))
	must(t, err)
	checkOnStream := func() *api.Error {
		must(t, stream.Send(&api.CheckStreamRequest{Shard: "s"}))
		reply, err := stream.Recv()
		must(t, err)
		return reply.GetError()
	}
	untilOverRate(t, checkOnStream)
	testkit.Eventually(t, func() error { // the stream goes on
		if err := checkOnStream(); err != nil {
			return err
		}
		return nil
	})

	conn := m.nats(tokens[3])
	untilOverRate(t, func() *api.Error {
		reply, err := conn.Request("shardwarden.requests.disconnect", fmt.Appendf(nil, `{"token": %q, "shard": "s", "identity": "p"}`, tokens[3]), natsTimeout)
		must(t, err)
		return errorIn(t, string(reply.Data))
	})
}

func TestAStreamOfSyncsIsSlowedAndNotEnded(t *testing.T) {
	t.Parallel()
	m := startMembers(t, 1, node.Config{TokenRate: lowRate})[0]
	stream, err := m.grpc(m.shardToken("s", "s")).SyncStream(testkit.Context(t))
	must(t, err)
	before := m.rateExceeded()
	for range 3 * lowRate {
		must(t, stream.Send(&api.SyncStreamRequest{Shard: "s"}))
	}
	for range 3 * lowRate {
		_, err := stream.Recv()
		must(t, err)
	}
	if m.rateExceeded() == before {
		t.Errorf("the metric is still %s", before)
	}
}

func TestTheGoClientWaitsOutItsRate(t *testing.T) {
	t.Parallel()
	m := startMembers(t, 1, node.Config{TokenRate: 20})[0]
	shard, err := client.New(testkit.Context(t), client.Config{
		Servers: []string{m.Address()}, Shard: "s", Token: m.shardToken("s", "s"), Timeout: natsTimeout, NodeTimeout: natsTimeout / 3, Logger: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	defer shard.Close()
	_, err = shard.Apply(testkit.Context(t), registry.Manifest{Modules: []registry.Module{{
		Name: "M", Range: &registry.Range{Min: 1, Max: 1}, RPCs: []registry.Definition{{Name: "R", ID: 1, Direction: registry.ClientToServer, MinIntervalMS: 1000}},
	}}}, registry.ApplyOptions{})
	must(t, err)
	ctx := testkit.Context(t)
	for i := 0; i%20 != 0 || m.rateExceeded() == "0"; i++ {
		if verdict := shard.Check(ctx, &registry.Call{RPCID: 1, Sender: registry.Sender{Identity: fmt.Sprint("p", i)}}); !verdict.Accepted {
			t.Fatalf("call %d: %+v", i, verdict)
		}
	}
}

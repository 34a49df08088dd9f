package security

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

// stall opens calls that send all but the last byte of the largest message, which gRPC's
// own client cannot do. Each reports the message of its status.
func stall(t *testing.T, m *member, token, method string, calls int) <-chan string {
	transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
	transport.Protocols.SetUnencryptedHTTP2(true)
	ctx, cancel := context.WithCancel(testkit.Context(t))
	var calling sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		calling.Wait()
		transport.CloseIdleConnections()
	})
	data := append(binary.BigEndian.AppendUint32([]byte{0}, registry.MaxDocumentBytes), make([]byte, registry.MaxDocumentBytes-1)...)
	ends, url := make(chan string, calls), "http://"+m.grpcAddress()+method
	for range calls {
		rest, never := io.Pipe()
		context.AfterFunc(ctx, func() { _ = never.Close() })
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(data), rest), rest})
		must(t, err)
		request.Header = http.Header{"Content-Type": {"application/grpc"}, "Authorization": {"Bearer " + token}}
		calling.Go(func() {
			reply, err := transport.RoundTrip(request)
			if err != nil {
				ends <- err.Error()
				return
			}
			ends <- reply.Header.Get("Grpc-Message")
			_ = reply.Body.Close()
		})
	}
	return ends
}

func largeCheck(shard string) *api.CheckRequest {
	request := &api.CheckRequest{Shard: shard}
	for range 200 {
		request.Calls = append(request.Calls, &api.Call{CallId: strings.Repeat("x", 200)})
	}
	return request
}

func TestUnfinishedMessagesHoldOnlyTheirTokensShare(t *testing.T) {
	t.Parallel()
	const calls, fit = 20, 16 // in half of 128 MiB
	m := startMember(t)
	other := m.grpc(m.shardToken("other", "us-1"))
	for i, method := range []string{api.Shardwarden_Check_FullMethodName, api.Shardwarden_CheckStream_FullMethodName} {
		name := fmt.Sprint("greedy", i)
		ends := stall(t, m, m.shardToken(name, "eu-1"), method, calls)
		for range calls - fit {
			wantText(t, <-ends, "busy with other large requests")
		}
		_, err := other.Check(testkit.Context(t), largeCheck("us-1"))
		must(t, err)
		m.revoke(name)
		var rest string
		for range fit {
			rest += <-ends + "\n"
		}
		if revoked := strings.Count(rest, "was revoked"); revoked == 0 || revoked+strings.Count(rest, "busy") != fit {
			t.Errorf("%s: the others ended so:\n%s", method, rest)
		}
	}
}

func TestACallWithoutItsMessageTimesOutButAnIdleStreamDoesNot(t *testing.T) {
	t.Parallel()
	m := startMembers(t, 1, node.Config{ClientTimeout: 400 * time.Millisecond})[0]
	testkit.Eventually(t, func() error { // a busy machine may miss the handshake
		conn := dialGRPC(t, m.grpcAddress(), httpclient.Credentials{Token: m.AdminToken})
		idle, err := api.NewShardwardenClient(conn).CheckStream(t.Context())
		if err != nil {
			return err
		}
		silent, err := conn.NewStream(t.Context(), &grpc.StreamDesc{}, api.Shardwarden_Check_FullMethodName)
		if err != nil {
			return err
		}
		if err := silent.RecvMsg(&api.CheckResponse{}); !strings.Contains(fmt.Sprint(err), "has been under way for") {
			return fmt.Errorf("a silent call ended with %w", err)
		}
		must(t, idle.Send(&api.CheckStreamRequest{Shard: "eu-1"}))
		_, err = idle.Recv()
		must(t, err)
		return nil
	})
}

func TestAThousandSmallCallsMayBeOpenAtOnce(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	conn, ctx := dialGRPC(t, m.grpcAddress(), httpclient.Credentials{Token: m.shardToken("eu", "eu-1")}), testkit.Context(t)
	var calls []grpc.ClientStream
	for range 1000 {
		call, err := conn.NewStream(ctx, &grpc.StreamDesc{}, api.Shardwarden_Check_FullMethodName)
		must(t, err)
		calls = append(calls, call)
	}
	for _, call := range calls {
		must(t, call.SendMsg(&api.CheckRequest{Shard: "eu-1"}))
	}
	for _, call := range calls {
		must(t, call.RecvMsg(&api.CheckResponse{}))
	}
}

func TestAStreamThatIsNotReadHoldsOnlyItsTokensShare(t *testing.T) {
	t.Parallel()
	m, ctx := startMember(t), testkit.Context(t)
	conn, err := grpc.NewClient("passthrough:///"+m.grpcAddress(),
		append(httpclient.Credentials{Token: m.shardToken("unread", "eu-1")}.DialOptions(), grpc.WithStaticStreamWindowSize(64<<10))...)
	must(t, err)
	defer func() { _ = conn.Close() }()
	// Each batch weighs 16 MiB, and its answer fills the client's window.
	heavy := &api.CheckStreamRequest{Shard: "eu-1"}
	for range registry.MaxCalls {
		heavy.Calls = append(heavy.Calls, &api.Call{})
	}
	heavy.Calls[0].CallId = strings.Repeat("x", registry.MaxDocumentBytes-(64<<10))
	unread, err := api.NewShardwardenClient(conn).CheckStream(ctx)
	must(t, err)
	go func() {
		for range 10 {
			_ = unread.Send(heavy) // fails when the test ends
		}
	}()
	ask := func(client api.ShardwardenClient, batch *api.CheckStreamRequest) error {
		stream, err := client.CheckStream(ctx)
		must(t, err)
		_, _ = stream.Send(batch), stream.CloseSend() // Recv gives the cause
		_, err = stream.Recv()
		return err
	}
	testkit.Eventually(t, func() error {
		if err := ask(api.NewShardwardenClient(conn), heavy); !strings.Contains(fmt.Sprint(err), "busy with other large requests") {
			return fmt.Errorf("one more batch of that token got %w", err)
		}
		return nil
	})
	must(t, ask(api.NewShardwardenClient(conn), &api.CheckStreamRequest{Shard: "eu-1"}))
	must(t, ask(m.grpc(m.shardToken("other", "eu-1")), heavy))
}

func TestAnonymousCallersCannotFailAnothersHealthCheck(t *testing.T) {
	t.Parallel()
	m, ctx := startMember(t), testkit.Context(t)
	dial := func() *grpc.ClientConn { return dialGRPC(t, m.grpcAddress(), httpclient.Credentials{}) }
	for range 8 {
		conn := dial()
		for range 4 {
			_, err := conn.NewStream(ctx, &grpc.StreamDesc{}, grpc_health_v1.Health_Check_FullMethodName)
			must(t, err)
		}
		_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		wantText(t, fmt.Sprint(err), "this connection has 4 health checks")
	}
	health := grpc_health_v1.NewHealthClient(dial())
	_, err := health.Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: strings.Repeat("x", 1<<20)})
	if codeOf(err) != api.CodeLimitExceeded {
		t.Errorf("a large check got %v", err)
	}
	for range 10 {
		_, err = health.Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		must(t, err)
	}
}

func TestSlowBodiesHoldOnlyWhatHasArrived(t *testing.T) {
	t.Parallel()
	m := startMember(t)
	token, spaces := m.shardToken("eu", "eu-1"), strings.Repeat(" ", 20_000)
	for _, header := range []string{"", "Authorization: Bearer " + token + "\r\n"} {
		for range 40 {
			dialAndSend(t, m.Address(), fmt.Sprintf("POST /v1/check HTTP/1.1\r\nHost: x\r\n%sContent-Length: %d\r\n\r\n{%s", header, registry.MaxDocumentBytes, spaces))
		}
	}
	late := []byte(`{"shard": "eu-1",` + strings.Repeat(spaces, 10) + `"token": "` + token + `"}`)
	for _, credentials := range []httpclient.Credentials{{}, {Token: token}} {
		_, err := credentials.Do(testkit.Context(t), http.MethodPost, m.Address(), "/v1/check", late)
		must(t, err)
	}
	_, err := m.grpc(token).Check(testkit.Context(t), largeCheck("eu-1"))
	must(t, err)
}

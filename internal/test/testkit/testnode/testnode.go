// Package testnode starts real nodes inside a test's process, which is quicker than
// starting the command, and sends HTTP and gRPC requests to any node.
package testnode

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// Node is a running [node.Node]. It is an interface because the compiler instantiates every
// generic type that a package's own types lead to. For the whole node, that would take
// seconds in each test package.
type Node interface {
	ID() string
	Address() string
	NATSAddress() string
	Stop(ctx context.Context)
	Kill()
}

// Start starts a node on free ports, without a log, and kills it when the test ends.
func Start(tb testing.TB, config node.Config) Node {
	tb.Helper()
	config.Listen = "127.0.0.1:0"
	config.DataDir = tb.TempDir()
	config.Logger = slog.New(slog.DiscardHandler)
	config.ID = cmp.Or(config.ID, "n1")
	config.Store.Timeout = cmp.Or(config.Store.Timeout, time.Minute) // so that a busy machine does not look like an outage
	started, err := node.Start(testkit.Context(tb), config)
	testkit.Must(tb, err)
	tb.Cleanup(started.Kill)
	return started
}

// GRPCAddress asks the node at an HTTP address for its gRPC address.
func GRPCAddress(tb testing.TB, address string) string {
	tb.Helper()
	status, err := httpclient.Status(testkit.Context(tb), address, true)
	testkit.Must(tb, err)
	for _, member := range status.GetMembers() {
		if member.GetId() == status.GetNode() {
			return member.GetGrpcAddress()
		}
	}
	tb.Fatalf("%s is not among its own members: %v", address, status)
	return ""
}

// Dial connects to a gRPC address with gRPC's default limits.
func Dial(tb testing.TB, address string) *grpc.ClientConn {
	tb.Helper()
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	testkit.Must(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Reply is an HTTP response. If the request failed, Status is 0 and Body is the error.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

var transport = &http.Transport{DisableKeepAlives: true}

// Send makes one request, and may be called from any goroutine.
func Send(tb testing.TB, method, address, path, body string, header http.Header) Reply {
	request, err := http.NewRequestWithContext(testkit.Context(tb), method, "http://"+address+path, strings.NewReader(body))
	if err != nil {
		return Reply{Body: err.Error()}
	}
	if header != nil {
		request.Header = header
		request.Host = header.Get("Host")
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Reply{Body: err.Error()}
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return Reply{Body: err.Error()}
	}
	return Reply{response.StatusCode, response.Header, string(answer)}
}

// Get is [Send] for a GET.
func Get(tb testing.TB, address, path string) Reply {
	return Send(tb, http.MethodGet, address, path, "", nil)
}

// Post is [Send] for a POST.
func Post(tb testing.TB, address, path, body string) Reply {
	return Send(tb, http.MethodPost, address, path, body, nil)
}

// Endpoint sends requests to the HTTP API of one node, for one test.
type Endpoint struct {
	TB      testing.TB
	Address string
}

// Try posts the body that format and args give, and returns the reply whatever its status.
func (e Endpoint) Try(path, format string, args ...any) Reply {
	return Post(e.TB, e.Address, path, fmt.Sprintf(format, args...))
}

// Post is like [Endpoint.Try], but fails the test unless the status is 200.
func (e Endpoint) Post(path, format string, args ...any) Reply {
	e.TB.Helper()
	return e.Try(path, format, args...).Want(e.TB, http.StatusOK)
}

// Field returns the JSON value at a path such as "verdicts.0.reason". A string comes
// without its quotes, and a missing value as "absent".
func (r Reply) Field(path string) string {
	value := json.RawMessage(r.Body)
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var list []json.RawMessage
		if index, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &list) == nil && index < len(list) {
			value = list[index]
		} else if json.Unmarshal(value, &object) == nil && object[step] != nil {
			value = object[step]
		} else {
			return "absent"
		}
	}
	var text string
	if bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// Want fails the test unless the reply has that status, and the fields in pairs, which
// alternates between a path for [Reply.Field] and the value expected there.
func (r Reply) Want(tb testing.TB, status int, pairs ...string) Reply {
	tb.Helper()
	if r.Status != status {
		tb.Fatalf("status %d, want %d: %.2000s", r.Status, status, r.Body)
	}
	for i := 0; i < len(pairs); i += 2 {
		if got := r.Field(pairs[i]); got != pairs[i+1] {
			tb.Fatalf("%s is %s, want %s: %.2000s", pairs[i], got, pairs[i+1], r.Body)
		}
	}
	return r
}

// Metric sums the series of a node's metric whose labels contain every one of parts. The
// name is given without the prefix "shardwarden_".
func Metric(tb testing.TB, address, name string, parts ...string) (sum float64) {
	tb.Helper()
	for line := range strings.Lines(Get(tb, address, "/metrics").Want(tb, http.StatusOK).Body) {
		rest, matches := strings.CutPrefix(strings.TrimSpace(line), "shardwarden_"+name)
		matches = matches && strings.IndexAny(rest, "{ ") == 0
		for _, part := range parts {
			matches = matches && strings.Contains(rest, part)
		}
		if matches {
			value, err := strconv.ParseFloat(rest[strings.LastIndexByte(rest, ' ')+1:], 64)
			testkit.Must(tb, err)
			sum += value
		}
	}
	return sum
}

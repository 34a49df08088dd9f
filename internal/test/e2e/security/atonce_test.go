//go:build linux && memory

package security

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/internal/transport"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

const (
	atOnce = 40
	// longestUnread is how long replies are left unread while other requests wait for room.
	longestUnread = time.Second
)

// A sender returns once the reply has begun to arrive. read takes the rest, and returns its code.
type sender func(ctx context.Context, token string) (read func() (code string))

// sendAtOnce reads no reply until all have begun, as if the clients were far away.
func (n bigNode) sendAtOnce(t *testing.T, send sender) (codes []string) {
	ctx := testkit.Context(t)
	unread, startReading := context.WithTimeout(ctx, longestUnread)
	defer startReading()
	var begun, done sync.WaitGroup
	begun.Add(atOnce)
	codes = make([]string, atOnce)
	for i := range codes {
		done.Go(func() {
			read := send(ctx, n.tokens[i%len(n.tokens)])
			begun.Done()
			<-unread.Done()
			codes[i] = read()
		})
	}
	begun.Wait()
	startReading()
	done.Wait()
	return codes
}

func failed(err error) func() string { return func() string { return codeOf(err) } }

func (n bigNode) overHTTP(op *transport.Operation, request proto.Message) sender {
	url := "http://" + n.Address() + op.Route.Path
	var body []byte
	if restore, ok := request.(*api.RestoreRequest); ok {
		url += fmt.Sprint("?dry_run=", restore.GetDryRun())
		body = restore.GetData()
	} else {
		body = wirejson.Request(request)
	}
	connections := &http.Transport{DisableKeepAlives: true}
	return func(ctx context.Context, token string) func() string {
		post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
		if err != nil {
			return failed(err)
		}
		post.Header = bearer(token)
		response, err := connections.RoundTrip(post) //nolint:bodyclose // read closes it
		if err != nil {
			return failed(err)
		}
		return func() string {
			defer response.Body.Close()
			if response.StatusCode == http.StatusOK {
				_, err := io.Copy(io.Discard, response.Body)
				return codeOf(err)
			}
			text, _ := io.ReadAll(response.Body) // a part has no code
			return testnode.Reply{Body: string(text)}.Field("error.code")
		}
	}
}

// rawCodec sends bytes that were encoded once, and decodes no reply.
type rawCodec struct{}

func (rawCodec) Name() string                         { return "proto" }
func (rawCodec) Unmarshal(mem.BufferSlice, any) error { return nil }
func (rawCodec) Marshal(message any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(message.([]byte))}, nil
}

// messagesOf returns a request as gRPC carries it, which for a restore is in parts.
func messagesOf(t *testing.T, request proto.Message) (messages [][]byte) {
	parts := []proto.Message{request}
	if restore, ok := request.(*api.RestoreRequest); ok {
		parts = nil
		for data := range slices.Chunk(restore.GetData(), 1<<20) {
			parts = append(parts, &api.RestoreRequest{Data: data, DryRun: restore.GetDryRun()})
		}
	}
	for _, part := range parts {
		message, err := proto.Marshal(part)
		must(t, err)
		messages = append(messages, message)
	}
	return messages
}

func (n bigNode) overGRPC(t *testing.T, op *transport.Operation, request proto.Message) sender {
	messages := messagesOf(t, request)
	method := fmt.Sprintf("/%s/%s", op.Method.Parent().FullName(), op.Name)
	conns := map[string]*grpc.ClientConn{}
	for _, token := range n.tokens {
		conns[token] = dialGRPC(t, n.GRPCAddress(), httpclient.Credentials{Token: token})
	}
	return func(ctx context.Context, token string) func() string {
		stream, err := conns[token].NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method,
			grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(math.MaxInt32))
		if err != nil {
			return failed(err)
		}
		for _, message := range messages {
			_ = stream.SendMsg(message) // RecvMsg gives the cause
		}
		if op.Name != "ReceiveStream" { // which would end before its first page
			_ = stream.CloseSend()
		}
		if header, _ := stream.Header(); header != nil && op.Name == "WatchEvents" { // which has nothing to send
			return failed(nil)
		}
		return func() string {
			err := stream.RecvMsg(nil)
			if errors.Is(err, io.EOF) {
				return "no reply"
			}
			return codeOf(err)
		}
	}
}

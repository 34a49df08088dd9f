package grpcmeter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"
	"google.golang.org/grpc/test/bufconn"

	"github.com/shardwarden/shardwarden/internal/auth/access"
)

// selfTestTimeout is reached only if the test fails.
const selfTestTimeout = 30 * time.Second

// selfTest runs a metered server in memory. Its handler never reads and never
// returns by itself, so only the meter can end a call.
func selfTest(extra ...grpc.ServerOption) error {
	options := ServerOptions(func(ctx context.Context, _ *tap.Info) (context.Context, error) {
		return Open(ctx, HealthCheck, access.Caller{})
	})
	options = append(options, grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		defer Begin(stream.Context(), false).End()
		if err := stream.SendHeader(nil); err != nil {
			return err
		}
		<-stream.Context().Done()
		return nil
	}))
	server := grpc.NewServer(append(options, extra...)...)
	meter := newMeter(Config{MessageTimeout: time.Hour, ReplyTimeout: time.Hour})
	listener := bufconn.Listen(readBufferBytes)
	var serving sync.WaitGroup
	serving.Go(func() { _ = meter.Serve(server, listener) })
	defer serving.Wait()
	defer server.Stop()

	conn, err := listener.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(selfTestTimeout)); err != nil {
		return err
	}
	return overfillFirstOfTwoCalls(conn)
}

// overfillFirstOfTwoCalls opens two calls in one write, so that a server which reads
// ahead would confuse them. It then sends too much on the first, and waits for its end.
func overfillFirstOfTwoCalls(conn net.Conn) error {
	const first, second = 1, 3 // a client's stream ids are odd
	var headers bytes.Buffer
	encoder := hpack.NewEncoder(&headers)
	for _, field := range [][2]string{{":method", "POST"}, {":scheme", "http"}, {":path", "/self/test"}, {":authority", "self"}, {"content-type", "application/grpc"}} {
		if err := encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}); err != nil {
			return err
		}
	}
	opening := bytes.NewBufferString(http2.ClientPreface)
	buffered := http2.NewFramer(opening, nil)
	err := errors.Join(
		buffered.WriteSettings(),
		buffered.WriteHeaders(http2.HeadersFrameParam{StreamID: first, BlockFragment: headers.Bytes(), EndHeaders: true}),
		buffered.WriteHeaders(http2.HeadersFrameParam{StreamID: second, BlockFragment: headers.Bytes(), EndHeaders: true}),
	)
	if err != nil {
		return err
	}
	if _, err := opening.WriteTo(conn); err != nil {
		return err
	}

	framer := http2.NewFramer(conn, conn)
	if ended, err := awaitHeaders(framer, first); err != nil || ended {
		return errors.Join(errors.New("a call did not reach its handler"), err)
	}
	if err := framer.WriteData(first, false, make([]byte, maxHealthCheckBytes+1)); err != nil {
		return err
	}
	if _, err := awaitHeaders(framer, first); err != nil { // the second HEADERS frame is the status
		return fmt.Errorf("a call that sent too much was not ended: %w", err)
	}
	return nil
}

// awaitHeaders skips to the next HEADERS frame of a stream.
func awaitHeaders(framer *http2.Framer, streamID uint32) (ended bool, err error) {
	for {
		frame, err := framer.ReadFrame()
		if err != nil {
			return false, err
		}
		if headers, ok := frame.(*http2.HeadersFrame); ok && headers.StreamID == streamID {
			return headers.StreamEnded(), nil
		}
	}
}

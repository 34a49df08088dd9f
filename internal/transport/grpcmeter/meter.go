// Package grpcmeter bounds what the open calls of a gRPC server hold: their number, the
// bytes of their unfinished messages, and the time for which they may stall.
//
// # Why it works beneath grpc-go
//
// Small flow-control windows and a cap on streams cannot bound that memory. As soon as a
// handler waits for a message, grpc-go widens the stream's window to the length that the
// message declares, and it reports nothing until the whole message has arrived. So every
// open call can hold the largest message, 4 MiB, and a budget of 128 MiB would allow 32
// calls on a node. The meter therefore wraps each connection, follows its HTTP/2 frame
// headers, and charges each DATA frame to its call before grpc-go reads it.
//
// That relies on two things which grpc-go does not promise:
//
//   - Without a read buffer, it runs the tap handle of a call before it reads the next
//     frame. This is how the meter learns a call's stream id.
//   - Its transport stream has a method WriteStatus, which ends a call whose handler is
//     waiting for a message.
//
// [New] tests both, so a node that is built with an unsuitable grpc-go does not start.
// No other package depends on them.
//
// # Concurrency
//
// One mutex for each connection guards the state of all its calls. It is taken by
// grpc-go's reader and writer, by the handlers, and by one goroutine that looks for
// stalled calls.
package grpcmeter

import (
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"

	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

// Config holds the limits of a [Meter].
type Config struct {
	Memory *limits.Memory
	// MaxCalls bounds the open calls of known callers, streams included.
	MaxCalls int
	// MessageTimeout is how long a message may take to arrive.
	MessageTimeout time.Duration
	// ReplyTimeout is how long a client may leave the end of a call unread.
	ReplyTimeout time.Duration
	// CheckToken returns an error once a token has been revoked or has expired.
	CheckToken func(tokenID string) error
}

// Meter accounts for the calls of one server. That server must be built with
// [ServerOptions] and run by [Meter.Serve], and each handler must start with [Begin].
type Meter struct {
	config Config
	calls  *limits.Quota
	logins *semaphore.Weighted
	conns  sync.Map // a set of *conn
}

var selfTestOnce = sync.OnceValue(func() error { return selfTest() })

// New fails if grpc-go does not behave as this package needs.
func New(config Config) (*Meter, error) {
	if err := selfTestOnce(); err != nil {
		return nil, fmt.Errorf("cannot bound the memory of gRPC calls with grpc-go %s; build with the version in go.mod: %w", grpc.Version, err)
	}
	return newMeter(config), nil
}

func newMeter(config Config) *Meter {
	return &Meter{config: config, calls: limits.NewQuota("calls", config.MaxCalls), logins: semaphore.NewWeighted(maxLogins)}
}

// ServerOptions returns the options of a metered server. onHeaders is its tap handle,
// which must return the result of [Open].
func ServerOptions(onHeaders tap.ServerInHandle) []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.InTapHandle(onHeaders),
		grpc.ReadBufferSize(0), // conn buffers instead, beneath the point where it follows frames
	}
}

// Serve runs the server until it stops.
func (m *Meter) Serve(server *grpc.Server, inner net.Listener) error {
	stop := make(chan struct{})
	var sweeping sync.WaitGroup
	sweeping.Go(func() { m.sweepUntil(stop) })
	defer sweeping.Wait()
	defer close(stop)
	return server.Serve(listener{inner, m})
}

type listener struct {
	net.Listener
	meter *Meter
}

func (l listener) Accept() (net.Conn, error) {
	inner, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := newConn(inner, l.meter)
	l.meter.conns.Store(c, nil)
	return c, nil
}

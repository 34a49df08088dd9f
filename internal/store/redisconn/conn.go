package redisconn

import (
	"context"
	"errors"
	"net"
	"syscall"

	"github.com/redis/go-redis/v9"
)

var errStale = errors.New("the connection is older than the last outage")

// DialHook implements [redis.Hook]. It never returns an error: once a pool of go-redis has seen
// as many failed dials as it has connections, it dials only once a second. That would stretch
// every short fault, and delay the recovery from a long one.
func (b *breaker) DialHook(dial redis.DialHook) redis.DialHook {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			unused, _ := net.Pipe()
			return &failedConn{Conn: unused, err: &dialError{cause: err}}, nil //nolint:nilerr // see above
		}
		return &pooledConn{Conn: conn, breaker: b, outages: b.outages.Load()}, nil
	}
}

// A dialError does not unwrap. Its cause may be a sentinel's reply, and go-redis would then take
// the connection for a working one.
type dialError struct{ cause error }

func (e *dialError) Error() string { return describe(e.cause) }

// causeOf returns the cause of a dialError, and any other error as it is.
func causeOf(err error) error {
	if failure, ok := errors.AsType[*dialError](err); ok {
		return failure.cause
	}
	return err
}

// A failedConn reports a failed dial when it is first used.
type failedConn struct {
	net.Conn
	err error
}

func (c *failedConn) Read([]byte) (int, error)              { return 0, c.err }
func (c *failedConn) Write([]byte) (int, error)             { return 0, c.err }
func (c *failedConn) SyscallConn() (syscall.RawConn, error) { return nil, c.err }

// A pooledConn is not used again after an outage. If its host has vanished without closing it,
// it would cost a check the whole timeout.
type pooledConn struct {
	net.Conn
	breaker *breaker
	// outages is the breaker's count at the time of the dial.
	outages int64
}

// SyscallConn is called by go-redis to check an idle connection. An error makes it dial anew.
func (c *pooledConn) SyscallConn() (syscall.RawConn, error) {
	if c.outages != c.breaker.outages.Load() {
		return nil, errStale
	}
	if plain, ok := c.Conn.(syscall.Conn); ok {
		return plain.SyscallConn()
	}
	return opaqueConn{}, nil
}

// An opaqueConn keeps go-redis from peeking at the socket beneath TLS, as it would not otherwise.
type opaqueConn struct{}

func (opaqueConn) Control(func(uintptr)) error    { return nil }
func (opaqueConn) Read(func(uintptr) bool) error  { return nil }
func (opaqueConn) Write(func(uintptr) bool) error { return nil }

package grpcmeter

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/peer"
)

const (
	readBufferBytes = 32 << 10
	// abortTimeout is how long a connection may take to send the status of an aborted call.
	abortTimeout = 5 * time.Second
)

// A conn is a connection that counts the bytes that each of its calls has sent.
type conn struct {
	net.Conn
	address connAddress
	meter   *Meter
	reader  *bufio.Reader
	// Read never returns bytes of two frames at once, so in.header always belongs to the
	// frame that grpc-go is handling.
	in, out frameScanner

	mu           sync.Mutex
	calls        map[uint32]*Call // by stream id, from the first frame to the last
	healthChecks int
	closed       bool
}

// A connAddress is the remote address of a conn. grpc-go puts it into the context of
// each call, which is how a call finds its connection.
type connAddress struct {
	net.Addr
	conn *conn
}

func newConn(inner net.Conn, meter *Meter) *conn {
	c := &conn{
		Conn:   inner,
		meter:  meter,
		reader: bufio.NewReaderSize(inner, readBufferBytes),
		in:     frameScanner{payloadLeft: prefaceBytes},
		calls:  map[uint32]*Call{},
	}
	c.address = connAddress{inner.RemoteAddr(), c}
	return c
}

func connOf(ctx context.Context) *conn {
	from, _ := peer.FromContext(ctx)
	address, _ := from.Addr.(*connAddress)
	return address.conn
}

// RemoteAddr returns the address that the listener gave to the connection of a call.
func RemoteAddr(ctx context.Context) net.Addr { return connOf(ctx).address.Addr }

func (c *conn) RemoteAddr() net.Addr { return &c.address }

func (c *conn) Read(data []byte) (int, error) {
	size, err := c.reader.Read(data[:min(len(data), c.in.remaining())])
	if !c.in.consume(data[:size]) {
		return size, err
	}
	header := &c.in.header
	switch header.kind() {
	case dataFrame:
		if !c.chargeData(header.streamID(), header.length()) {
			return 0, errors.New("the client sends too much, and does not read")
		}
	case resetFrame:
		c.release(header.streamID())
	}
	return size, err
}

// chargeData adds a DATA frame to its call. If there is no room, it aborts the call and
// waits until grpc-go has dropped it, so that the frame is discarded and not buffered.
// It reports whether the connection may stay open.
func (c *conn) chargeData(streamID uint32, bytes int) bool {
	c.mu.Lock()
	call := c.calls[streamID]
	if call == nil { // grpc-go discards the frame
		c.mu.Unlock()
		return true
	}
	err := call.addBuffered(bytes)
	if err == nil {
		c.mu.Unlock()
		return true
	}
	released := make(chan struct{})
	call.onRelease = released
	c.mu.Unlock()

	call.abort(err)
	select {
	case <-released:
		return true
	case <-time.After(abortTimeout):
		return false
	}
}

// Write releases each call whose last frame it sees.
func (c *conn) Write(data []byte) (int, error) {
	rest := data
	for len(rest) > 0 {
		size := min(len(rest), c.out.remaining())
		headerComplete := c.out.consume(rest[:size])
		if headerComplete && c.out.header.endsCall() {
			c.release(c.out.header.streamID())
		}
		rest = rest[size:]
	}
	return c.Conn.Write(data)
}

func (c *conn) release(streamID uint32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call := c.calls[streamID]; call != nil {
		delete(c.calls, streamID)
		call.release()
	}
}

func (c *conn) Close() error {
	c.meter.conns.Delete(c)
	c.mu.Lock()
	for _, call := range c.calls {
		call.release()
	}
	clear(c.calls)
	c.closed = true
	c.mu.Unlock()
	return c.Conn.Close()
}

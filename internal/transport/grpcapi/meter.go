package grpcapi

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/peer"

	"github.com/shardwarden/shardwarden/internal/transport/gate"
)

const (
	readBufferBytes = 32 << 10
	// failureWait is how long a connection may take to send a call's failure.
	failureWait = 5 * time.Second
)

// A meter is a connection that counts what each call has sent. gRPC buffers up to a
// window for every call, and tells nobody until a whole message is there.
type meter struct {
	net.Conn
	address meterAddress
	guard   *guard
	reader  *bufio.Reader
	// Reads stop at each frame's end, so in.latest is the frame that gRPC is handling.
	in, out frames

	mu     sync.Mutex
	calls  map[uint32]*call // by stream, from the headers until the last frame
	probes int
	closed bool
}

// A meterAddress leads from a call's context to its connection.
type meterAddress struct {
	*gate.Peer
	meter *meter
}

func meterOf(ctx context.Context) *meter {
	from, _ := peer.FromContext(ctx)
	found, _ := from.Addr.(*meterAddress)
	return found.meter
}

type meteringListener struct {
	net.Listener
	guard *guard
}

func (l meteringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	m := &meter{Conn: conn, guard: l.guard, reader: bufio.NewReaderSize(conn, readBufferBytes), in: frames{skip: prefaceBytes}, calls: map[uint32]*call{}}
	m.address.Peer, _ = conn.RemoteAddr().(*gate.Peer)
	m.address.meter = m
	l.guard.meters.Store(m, nil)
	return m, nil
}

func (m *meter) RemoteAddr() net.Addr { return &m.address }

func (m *meter) Read(data []byte) (int, error) {
	size, err := m.reader.Read(data[:min(len(data), m.in.step())])
	if !m.in.advance(data[:size]) {
		return size, err
	}
	switch next := &m.in.latest; next.kind() {
	case dataFrame:
		if !m.makeRoom(next.stream(), next.length()) {
			return 0, errors.New("the client sends too much, and does not read")
		}
	case resetFrame:
		m.forget(next.stream())
	}
	return size, err
}

// makeRoom fails a call that has no room for more, and reads on only once gRPC has
// let go of it. It reports whether the connection may go on.
func (m *meter) makeRoom(stream uint32, bytes int) bool {
	m.mu.Lock()
	c := m.calls[stream]
	if c == nil { // gRPC drops the data
		m.mu.Unlock()
		return true
	}
	err := c.hold(bytes)
	if err == nil {
		m.mu.Unlock()
		return true
	}
	gone := make(chan struct{})
	c.gone = gone
	m.mu.Unlock()
	c.fail(err)
	select {
	case <-gone:
		return true
	case <-time.After(failureWait):
		return false
	}
}

func (m *meter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		step := min(len(rest), m.out.step())
		if m.out.advance(rest[:step]) && m.out.latest.endsCall() {
			m.forget(m.out.latest.stream())
		}
		rest = rest[step:]
	}
	return m.Conn.Write(data)
}

func (m *meter) forget(stream uint32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.calls[stream]; c != nil {
		delete(m.calls, stream)
		c.release()
	}
}

func (m *meter) Close() error {
	m.guard.meters.Delete(m)
	m.mu.Lock()
	for _, c := range m.calls {
		c.release()
	}
	clear(m.calls)
	m.closed = true
	m.mu.Unlock()
	return m.Conn.Close()
}

package gate

import (
	"container/list"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/internal/auth/secret"
)

// handshakeRecord is the first byte of TLS. Neither HTTP nor gRPC starts with it.
const handshakeRecord = 0x16

// Peer is the other side of a connection. It is the connection's remote address,
// because that is what the HTTP and gRPC servers pass on to their handlers.
type Peer struct {
	net.Addr
	// HoldsSecret and Cleartext are set before the first byte reaches an endpoint.
	HoldsSecret bool
	// Cleartext marks a connection without TLS to a port that has a certificate.
	Cleartext bool

	conn          *conn
	authenticated atomic.Bool
}

// MarkAuthenticated protects the connection from eviction. Only the first call counts,
// until its token ends. tokenID is empty for a caller who needed none.
func (p *Peer) MarkAuthenticated(tokenID string) {
	if !p.authenticated.Load() && !p.authenticated.Swap(true) {
		p.conn.listener.protect(p.conn, tokenID)
	}
}

// A conn finds out at its first use whether it carries TLS. So the handshake runs on
// the server's goroutine for that connection, and under the server's deadlines.
type conn struct {
	net.Conn
	peer     Peer
	listener *listener
	// The listener's lock guards these three.
	place   *list.Element
	counted bool
	tokenID string

	// opened runs open once, and returns the connection to read and write.
	opened func() (net.Conn, error)
	// inner is what opened returned, or the raw connection until then. Close uses it,
	// since it cannot wait for a handshake.
	inner atomic.Pointer[net.Conn]
}

func newConn(raw net.Conn, l *listener) *conn {
	c := &conn{Conn: raw, listener: l}
	c.peer.Addr = raw.RemoteAddr()
	c.peer.conn = c
	c.inner.Store(&raw)
	c.opened = sync.OnceValues(func() (net.Conn, error) {
		inner, err := c.open()
		if err == nil {
			c.inner.Store(&inner)
		}
		return inner, err
	})
	return c
}

func (c *conn) open() (net.Conn, error) {
	l := c.listener
	if l.Secret == nil && l.TLS == nil {
		return c.Conn, nil
	}
	peeked := &peeked{Conn: c.Conn, first: make([]byte, 1)}
	if _, err := io.ReadFull(c.Conn, peeked.first); err != nil {
		return nil, err
	}
	if peeked.first[0] != handshakeRecord {
		c.peer.Cleartext = l.TLS != nil
		return peeked, nil
	}
	var bySecret bool
	secured := tls.Server(peeked, &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		bySecret = hello.ServerName == secret.ServerName && l.Secret != nil
		var config *tls.Config
		switch {
		case bySecret:
			config = l.Secret.Config().Clone()
		case l.TLS != nil:
			config = l.TLS().Clone()
		default:
			return nil, errors.New("this node has no certificate")
		}
		config.NextProtos = []string{l.Protocol}
		config.SessionTicketsDisabled = true // a resumed session would skip reloaded certificates
		return config, nil
	}})
	if err := secured.Handshake(); err != nil { //nolint:noctx // the server has set a deadline
		return nil, &net.OpError{Op: "read", Err: err} // the servers then treat it as a client that has left
	}
	if !bySecret {
		return secured, nil
	}
	tracked, err := l.Secret.Track(secured)
	c.peer.HoldsSecret = err == nil
	return tracked, err
}

func (c *conn) Read(data []byte) (int, error) {
	inner, err := c.opened()
	if err != nil {
		return 0, err
	}
	return inner.Read(data)
}

func (c *conn) Write(data []byte) (int, error) {
	inner, err := c.opened()
	if err != nil {
		return 0, err
	}
	return inner.Write(data)
}

func (c *conn) RemoteAddr() net.Addr { return &c.peer }

// CloseWrite lets the HTTP server end a connection without losing its last reply.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *conn) Close() error {
	c.listener.remove(c)
	return (*c.inner.Load()).Close()
}

// peeked is a connection whose first byte has been read, and is returned again.
type peeked struct {
	net.Conn
	first []byte
}

func (p *peeked) Read(data []byte) (int, error) {
	if len(p.first) == 0 {
		return p.Conn.Read(data)
	}
	size := copy(data, p.first)
	p.first = p.first[size:]
	return size, nil
}

// Package gate wraps the listener of a port. It bounds the number of connections, and
// adds TLS.
//
// A connection can be evicted until its endpoint marks it as authenticated. When the
// port is full, the oldest evictable connection is closed, so callers without a token
// cannot keep the others out. Neither can one token: it protects at most a quarter of
// the port's connections, and only until it is revoked or expires.
//
// One mutex for each port guards this accounting. Reads and writes do not take it.
package gate

import (
	"container/list"
	"crypto/tls"
	"net"
	"sync"

	"github.com/shardwarden/shardwarden/internal/auth/secret"
)

// Config describes one port.
type Config struct {
	MaxConnections int
	// OnEvict is called for each connection that is closed because the port is full.
	OnEvict func()
	// TokenEnded reports whether a token was revoked or has expired. It is called when
	// the port is full.
	TokenEnded func(tokenID string) bool

	// Secret, if set, offers its holders the mutual TLS of the cluster secret.
	Secret *secret.Keyring
	// TLS, if set, returns the operator's current settings, for everyone else.
	TLS func() *tls.Config
	// Protocol is the application protocol that TLS negotiates (ALPN).
	Protocol string
}

type listener struct {
	net.Listener
	Config

	mu        sync.Mutex
	open      int
	evictable list.List // of *conn, oldest first
	byToken   map[string]map[*conn]struct{}
}

// New wraps a listener. The remote address of each connection is a [*Peer].
func New(inner net.Listener, config Config) net.Listener {
	return &listener{Listener: inner, Config: config, byToken: map[string]map[*conn]struct{}{}}
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		accepted := newConn(raw, l)
		evicted := l.add(accepted)
		if evicted != nil {
			_ = evicted.Conn.Close() // beneath TLS, whose closing alert could block
			l.remove(evicted)
			l.OnEvict()
		}
		if evicted != accepted {
			return accepted, nil
		}
	}
}

// add counts a connection, and returns the one to evict, if any. That may be c itself.
func (l *listener) add(c *conn) (evicted *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.place = l.evictable.PushBack(c)
	c.counted = true
	l.open++
	if l.open > l.MaxConnections {
		l.unprotectEndedTokens()
		evicted, _ = l.evictable.Front().Value.(*conn)
	}
	return evicted
}

// unprotectEndedTokens makes the connections of ended tokens the first to be evicted.
func (l *listener) unprotectEndedTokens() {
	for tokenID, conns := range l.byToken {
		if !l.TokenEnded(tokenID) {
			continue
		}
		delete(l.byToken, tokenID)
		for c := range conns {
			c.place = l.evictable.PushFront(c)
			c.tokenID = ""
			c.peer.authenticated.Store(false) // it may show another token
		}
	}
}

// protect makes a connection safe from eviction, unless its token has its quarter already.
func (l *listener) protect(c *conn, tokenID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.counted || 4*len(l.byToken[tokenID]) >= l.MaxConnections {
		return
	}
	l.evictable.Remove(c.place)
	if tokenID == "" {
		return
	}
	c.tokenID = tokenID
	if l.byToken[tokenID] == nil {
		l.byToken[tokenID] = map[*conn]struct{}{}
	}
	l.byToken[tokenID][c] = struct{}{}
}

func (l *listener) remove(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.counted {
		return
	}
	l.evictable.Remove(c.place) // does nothing if it is protected
	c.counted = false
	l.open--
	delete(l.byToken[c.tokenID], c)
	if len(l.byToken[c.tokenID]) == 0 {
		delete(l.byToken, c.tokenID)
	}
}

// Package gate is what a connection passes before it reaches a door: a bound on
// their number, and TLS.
//
// A connection is a stranger until a door vouches for it. When a port is full, the
// oldest stranger makes room, so those without a token cannot crowd out the rest.
// Nor can one token: only a quarter of the port is kept for it, and only while it lives.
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
	// Dropped is called for each connection that is closed for want of room.
	Dropped func()
	// Ended reports whether a token counts no longer. It is asked when the port is full.
	Ended func(tokenID string) bool

	// Secret, if set, lets its holders in by its own TLS.
	Secret *secret.Keyring
	// TLS, if set, returns the operator's current settings, for everyone else.
	TLS func() *tls.Config
	// Protocol is the name that TLS agrees on.
	Protocol string
}

type listener struct {
	net.Listener
	Config

	mu        sync.Mutex
	open      int
	strangers list.List // of *conn, oldest first
	byToken   map[string]map[*conn]struct{}
}

// New guards a listener. The remote address of each connection is a [*Peer].
func New(inner net.Listener, config Config) net.Listener {
	return &listener{Listener: inner, Config: config, byToken: map[string]map[*conn]struct{}{}}
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		newcomer := newConn(raw, l)
		excess := l.add(newcomer)
		if excess != nil {
			_ = excess.Conn.Close() // under any TLS, whose goodbye could wait
			l.remove(excess)
			l.Dropped()
		}
		if excess != newcomer {
			return newcomer, nil
		}
	}
}

// add returns the connection that must go, if any. That may be the newcomer.
func (l *listener) add(c *conn) (excess *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.place, c.counted = l.strangers.PushBack(c), true
	if l.open++; l.open > l.MaxConnections {
		l.disownEnded()
		excess, _ = l.strangers.Front().Value.(*conn)
	}
	return excess
}

// disownEnded makes the connections of ended tokens the first to go.
func (l *listener) disownEnded() {
	for tokenID, conns := range l.byToken {
		if !l.Ended(tokenID) {
			continue
		}
		delete(l.byToken, tokenID)
		for c := range conns {
			c.place, c.tokenID = l.strangers.PushFront(c), ""
			c.peer.vouched.Store(false) // it may show another token
		}
	}
}

func (l *listener) vouch(c *conn, tokenID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.counted || 4*len(l.byToken[tokenID]) >= l.MaxConnections {
		return
	}
	if l.strangers.Remove(c.place); tokenID != "" {
		if c.tokenID = tokenID; l.byToken[tokenID] == nil {
			l.byToken[tokenID] = map[*conn]struct{}{}
		}
		l.byToken[tokenID][c] = struct{}{}
	}
}

func (l *listener) remove(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !c.counted {
		return
	}
	l.strangers.Remove(c.place) // does nothing if it was vouched for
	c.counted = false
	l.open--
	if delete(l.byToken[c.tokenID], c); len(l.byToken[c.tokenID]) == 0 {
		delete(l.byToken, c.tokenID)
	}
}

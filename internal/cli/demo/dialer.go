package demo

import (
	"context"
	"errors"
	"net"
	"sync"
)

// A dialer opens the shards' connections to the nodes, and can cut them. That is the
// demo's outage when it has no Redis of its own to kill.
type dialer struct {
	mu    sync.Mutex
	isCut bool
	conns []net.Conn
}

func (d *dialer) dial(ctx context.Context, address string) (net.Conn, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.isCut {
		return nil, errors.New("the demo has cut this connection")
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err == nil {
		d.conns = append(d.conns, conn)
	}
	return conn, err
}

// cut closes every connection, and fails new ones until restore.
func (d *dialer) cut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.isCut = true
	for _, conn := range d.conns {
		_ = conn.Close() // the client may have closed it
	}
	d.conns = nil
}

func (d *dialer) restore() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.isCut = false
}

package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

// A connection between nodes opens with a kind, a length, and the addressee
// "<cluster id>/<node id>". The other side answers with one byte if it is that
// node. So no node ever counts for another that had its address, and a wiped
// node takes no part in Raft until it has joined again.
const (
	kindRaft = 'R'
	kindPeer = 'P'
	accepted = 1
)

// anyone addresses whichever node listens there. It is not allowed for Raft.
const anyone = ""

func addressee(clusterID, nodeID string) string {
	return clusterID + "/" + nodeID
}

func dial(ctx context.Context, address string, kind byte, to string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*peerTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, errorf(undelivered, "%v", err)
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	_, err = conn.Write(append([]byte{kind, byte(len(to))}, to...)) //nolint:gosec // validID keeps it short
	var answer [1]byte
	if err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	if !keep() || err != nil || answer[0] != accepted {
		_ = conn.Close()
		return nil, errorf(undelivered, "%s does not answer as the node that is expected there", address)
	}
	return conn, nil
}

// accept sorts incoming connections by kind until the listener closes.
func (n *Node) accept() {
	for {
		conn, err := n.config.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // such as too many open files
			pause(n.life, retryPause)
			continue
		}
		n.tasks.Go(func() {
			if !n.greet(conn) {
				_ = conn.Close()
			}
		})
	}
}

func (n *Node) greet(conn net.Conn) (taken bool) {
	ctx, cancel := context.WithTimeout(n.life, 2*peerTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var head [2]byte
	if _, err := io.ReadFull(conn, head[:]); err != nil {
		return false
	}
	to := make([]byte, head[1])
	if _, err := io.ReadFull(conn, to); err != nil {
		return false
	}
	forUs := n.ClusterID() != "" && string(to) == addressee(n.ClusterID(), n.self.ID)
	var queue *connQueue
	switch {
	case head[0] == kindRaft && forUs && n.raft.Load() != nil:
		queue = n.raftConns
	case head[0] == kindPeer && (forUs || string(to) == anyone):
		queue = n.peerConns
	default:
		return false
	}
	_, err := conn.Write([]byte{accepted})
	return err == nil && keep() && queue.offer(ctx, conn)
}

// A connQueue is the net.Listener for one kind of connection.
type connQueue struct {
	addr   net.Addr
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newConnQueue(addr net.Addr) *connQueue {
	q := &connQueue{addr: addr, conns: make(chan net.Conn), closed: make(chan struct{})}
	q.close = sync.OnceFunc(func() { close(q.closed) })
	return q
}

func (q *connQueue) offer(ctx context.Context, conn net.Conn) bool {
	select {
	case q.conns <- conn:
		return true
	case <-q.closed:
	case <-ctx.Done():
	}
	return false
}

func (q *connQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.closed:
		return nil, net.ErrClosed
	}
}

func (q *connQueue) Close() error   { q.close(); return nil }
func (q *connQueue) Addr() net.Addr { return q.addr }

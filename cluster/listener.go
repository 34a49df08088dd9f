package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
)

// A connection between nodes opens with a kind and two strings, each after a
// length byte: the sender's id, and the addressee "<cluster id>/<node id>". The
// other side answers with one byte if it is that node. So no node ever counts for
// another that had its address, and a wiped node takes no part in Raft until it
// has joined again. With a secret, all of that is inside TLS.
const (
	kindRaft = 'R'
	kindPeer = 'P'
	accepted = 1

	// These let each side say why a node with a secret and one without cannot talk.
	kindTLS       = 0x16
	needsSecret   = 2
	cleartextOnly = "no cluster secret here\n"
)

// anyone addresses whichever node listens there. It is not allowed for Raft.
const anyone = ""

func addressee(clusterID, nodeID string) string {
	return clusterID + "/" + nodeID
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
		n.tasks.Go(func() { n.welcome(conn) })
	}
}

func (n *Node) welcome(raw net.Conn) {
	ctx, cancel := context.WithTimeout(n.life, 2*peerTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	conn := raw
	if n.config.Secret != nil {
		var err error
		if conn, err = n.config.Secret.Server(ctx, raw); err != nil {
			if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
				_, _ = raw.Write([]byte{needsSecret}) // a courtesy
			}
			_ = raw.Close()
			return
		}
	}
	if queue := n.greet(conn); queue == nil || !keep() || !queue.offer(ctx, conn) {
		_ = conn.Close()
	}
}

// greet returns where a connection belongs, or nil if it is not for this node.
func (n *Node) greet(conn net.Conn) (queue *connQueue) {
	kind, from, to, err := readGreeting(conn)
	if kind == kindTLS {
		_, _ = io.WriteString(conn, cleartextOnly) // a courtesy
	}
	if err != nil {
		return nil
	}
	forUs := n.ClusterID() != "" && to == addressee(n.ClusterID(), n.self.ID)
	switch {
	case kind == kindRaft && forUs && n.raft.Load() != nil:
		queue = n.raftConns
	case kind == kindPeer && (forUs || to == anyone):
		queue = n.peerConns
	default:
		n.log.Debug("turned a connection away", "from", from, "meant_for", to)
		return nil
	}
	if _, err := conn.Write([]byte{accepted}); err != nil {
		return nil
	}
	return queue
}

func readGreeting(conn io.Reader) (kind byte, from, to string, err error) {
	read := func(size byte) []byte {
		buffer := make([]byte, size)
		if err == nil {
			_, err = io.ReadFull(conn, buffer)
		}
		return buffer
	}
	if kind = read(1)[0]; kind != kindRaft && kind != kindPeer {
		return kind, "", "", errors.New("not a greeting")
	}
	from = string(read(read(1)[0]))
	to = string(read(read(1)[0]))
	return kind, from, to, err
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

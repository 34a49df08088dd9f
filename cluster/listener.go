package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

// A connection between nodes opens with a kind and two strings, each after a
// length byte: the sender's id, and the addressee "<cluster id>/<node id>". The
// other side answers with one byte if it is that node. So no node ever counts for
// another that had its address, and a wiped node takes no part in Raft until it
// has joined again.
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

func dial(ctx context.Context, kind byte, from string, to peer) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*peerTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.address)
	if err != nil {
		return nil, errorf(undelivered, "%v", err)
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	greeting := []byte{kind}
	for _, text := range []string{from, to.addressee} {
		greeting = append(append(greeting, byte(len(text))), text...) //nolint:gosec // validID keeps it short
	}
	_, err = conn.Write(greeting)
	var answer [1]byte
	if err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	if !keep() || err != nil || answer[0] != accepted {
		_ = conn.Close()
		return nil, errorf(undelivered, "%s does not answer as the node that is expected there", to.address)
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
	kind, from, to, err := readGreeting(conn)
	if err != nil {
		return false
	}
	forUs := n.ClusterID() != "" && to == addressee(n.ClusterID(), n.self.ID)
	var queue *connQueue
	switch {
	case kind == kindRaft && forUs && n.raft.Load() != nil:
		queue = n.raftConns
	case kind == kindPeer && (forUs || to == anyone):
		queue = n.peerConns
	default:
		n.log.Debug("turned a connection away", "from", from, "meant_for", to)
		return false
	}
	_, err = conn.Write([]byte{accepted})
	return err == nil && keep() && queue.offer(ctx, conn)
}

func readGreeting(conn io.Reader) (kind byte, from, to string, err error) {
	read := func(size byte) []byte {
		buffer := make([]byte, size)
		if err == nil {
			_, err = io.ReadFull(conn, buffer)
		}
		return buffer
	}
	kind = read(1)[0]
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

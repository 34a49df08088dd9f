package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/hashicorp/raft"
)

const (
	raftIOTimeout = 10 * time.Second
	redialPause   = 50 * time.Millisecond
	pooledConns   = 3
)

var errUnreachable = errors.New("the node is unreachable")

// raftAddr is a node's id, which Raft takes for its address.
type raftAddr string

func (raftAddr) Network() string  { return "shardwarden" }
func (a raftAddr) String() string { return string(a) }

// raftStream gives Raft its connections. They all close when the node stops:
// Raft's shutdown would otherwise wait for a frozen peer.
type raftStream struct {
	*connQueue
	node *Node
}

func (s raftStream) Accept() (net.Conn, error) {
	conn, err := s.connQueue.Accept()
	if err != nil {
		return nil, err
	}
	return s.wrap(conn, true), nil
}

func (s raftStream) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	n := s.node
	member, ok := n.book.find(string(id))
	if !ok {
		return nil, fmt.Errorf("%w: %s has no known address", errUnreachable, id)
	}
	conn, err := n.peers.dial(n.life, kindRaft, n.peerOf(member))
	if err != nil {
		return nil, err
	}
	return s.wrap(conn, false), nil
}

type raftConn struct {
	net.Conn
	node     *Node
	incoming bool
	release  func() bool
}

func (s raftStream) wrap(conn net.Conn, incoming bool) net.Conn {
	return raftConn{conn, s.node, incoming, context.AfterFunc(s.node.life, func() { _ = conn.Close() })}
}

// Write falls silent while the disk is stalled. A leader's heartbeats do not pass
// through its disk, so it would keep the lead and commit nothing (hashicorp/raft#503).
func (c raftConn) Write(data []byte) (int, error) {
	if c.node.disk.stalled() {
		return 0, fmt.Errorf("%w: this node's disk is stalled", errUnreachable)
	}
	return c.Conn.Write(data)
}

func (c raftConn) Close() error {
	if c.release(); c.incoming {
		c.node.hungUp.fire()
	}
	return c.Conn.Close()
}

// transport embeds the concrete type, or Raft would not see that it can pre-vote.
type transport struct {
	*raft.NetworkTransport
	node *Node
}

func (n *Node) newTransport(config *raft.Config) transport {
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: raftStream{n.raftConns, n}, Logger: config.Logger, MaxPool: pooledConns, Timeout: raftIOTimeout,
		// No pipeline: when a reply deposes the leader, the pipeline's sender can
		// block for ever, and Raft's shutdown with it.
		MaxRPCsInFlight: 1,
	})
	n.inbox = &inbox{node: n, from: network.Consumer(), to: make(chan raft.RPC), beats: make(chan raft.RPC, 1)}
	return transport{network, n}
}

func (t transport) Consumer() <-chan raft.RPC { return t.node.inbox.to }

// SetHeartbeatHandler declines Raft's own fast path for heartbeats. That one changes
// the term beside the main loop, and can make replicas diverge (hashicorp/raft#695).
func (t transport) SetHeartbeatHandler(func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(t.node.inbox.heartbeat)
}

// AppendEntries keeps trying to deliver entries for as long as they are due.
// After a run of errors, Raft would leave a returning node waiting up to 10 s.
func (t transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		if err == nil {
			return nil
		}
		if heartbeat || !pause(t.node.life, redialPause) || !t.node.replicatesTo(id, request.Term) {
			return fmt.Errorf("%w: %w", errUnreachable, err)
		}
	}
}

// pastStaleConns repeats a request while it fails on pooled connections to a
// process that has since restarted. Raft asks only once in each election.
func pastStaleConns(ask func() error) (err error) {
	for range pooledConns + 1 {
		// A timeout has used up the election, and a failed dial came after the pool.
		if err = ask(); err == nil || codeOf(err) == undelivered || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

func (t transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestVote(id, target, request, reply) })
}

func (t transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return pastStaleConns(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, reply) })
}

func (n *Node) replicatesTo(id raft.ServerID, term uint64) bool {
	r := n.raft.Load()
	_, member := n.server(string(id))
	return member && r.State() == raft.Leader && r.CurrentTerm() == term
}

package raftguard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/cluster/internal/wait"
)

const (
	ioTimeout   = 10 * time.Second
	resendDelay = 50 * time.Millisecond
	pooledConns = 3
)

var (
	errUnreachable = errors.New("the node is unreachable")
	errDial        = errors.New("cannot connect")
)

// A transport stands between Raft and the network, in both directions.
type transport struct {
	// Embedding the raft.Transport interface would hide from Raft that it can pre-vote.
	*raft.NetworkTransport

	ctx      context.Context //nolint:containedctx // the node's lifetime
	store    *store
	stream   *stream
	diverged func() bool
	// raft is nil until raft.NewRaft, which already uses the transport, has returned.
	raft atomic.Pointer[Raft]

	// requests is what Raft reads, instead of the network's own channel.
	requests chan raft.RPC
	// heartbeats holds one that has been answered, but that Raft has not seen yet.
	heartbeats chan raft.RPC
}

func newTransport(ctx context.Context, config Config, store *store) *transport {
	stream := &stream{Listener: config.Listener, ctx: ctx, id: serverAddr(config.Raft.LocalID), dial: config.Dial, store: store}
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  stream,
		Logger:  config.Raft.Logger,
		MaxPool: pooledConns,
		Timeout: ioTimeout,
		// This turns pipelining off. When a reply deposes the leader, the pipeline's
		// sender can block for ever, and Raft's shutdown with it.
		MaxRPCsInFlight: 1,
	})
	return &transport{
		NetworkTransport: network,
		ctx:              ctx,
		store:            store,
		stream:           stream,
		diverged:         config.Diverged,
		requests:         make(chan raft.RPC),
		heartbeats:       make(chan raft.RPC, 1),
	}
}

// AppendEntries repeats a request for as long as this node replicates to its target.
// After a run of errors the library backs off, and would leave a returning node
// waiting for up to ten seconds. Heartbeats are not repeated: the library caps their
// back-off at half the heartbeat timeout.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0 && request.LeaderCommitIndex == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		if err == nil {
			return nil
		}
		if heartbeat || !wait.Sleep(t.ctx, resendDelay) || !t.replicatesTo(id, request.Term) {
			return fmt.Errorf("%w: %w", errUnreachable, err)
		}
	}
}

func (t *transport) replicatesTo(id raft.ServerID, term uint64) bool {
	r := t.raft.Load()
	if r == nil {
		return false
	}
	_, member := r.Server(string(id))
	return member && r.State() == raft.Leader && r.CurrentTerm() == term
}

// InstallSnapshot does not pass a diverged state on. The next leader sends its own.
func (t *transport) InstallSnapshot(
	id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, content io.Reader,
) error {
	if t.diverged() {
		return errors.New("this node's state has diverged")
	}
	return t.NetworkTransport.InstallSnapshot(id, target, request, reply, content)
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return retryOnStaleConn(func() error { return t.NetworkTransport.RequestVote(id, target, request, reply) })
}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return retryOnStaleConn(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, reply) })
}

// retryOnStaleConn repeats a request until the pooled connections are used up. They may
// lead to a process that has restarted, and the library asks only once in each election.
func retryOnStaleConn(send func() error) (err error) {
	for range pooledConns + 1 {
		err = send()
		// A dial means that the pool is empty, and after a timeout the election is over.
		if err == nil || errors.Is(err, errDial) || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return err
}

// PeerClosed returns a channel that is closed when the next connection from another
// node ends. That is the first sign that a leader's process has died.
func (r *Raft) PeerClosed() <-chan struct{} { return r.transport.stream.peerClosed.Next() }

// serverAddr is a node's id, which Raft uses as its address.
type serverAddr string

func (serverAddr) Network() string  { return "shardwarden" }
func (a serverAddr) String() string { return string(a) }

// A stream gives Raft its connections, and closes them all when the node stops. The
// library's shutdown would otherwise wait for a frozen peer.
type stream struct {
	net.Listener

	ctx        context.Context //nolint:containedctx // the node's lifetime
	id         serverAddr
	dial       func(id string) (net.Conn, error)
	store      *store
	peerClosed wait.Signal
}

func (s *stream) Addr() net.Addr { return s.id }

func (s *stream) Accept() (net.Conn, error) {
	raw, err := s.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := s.wrap(raw)
	c.incoming = true
	return c, nil
}

func (s *stream) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	raw, err := s.dial(string(id))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDial, err)
	}
	return s.wrap(raw), nil
}

func (s *stream) wrap(raw net.Conn) *conn {
	return &conn{Conn: raw, stream: s, cancelAutoClose: context.AfterFunc(s.ctx, func() { _ = raw.Close() })}
}

type conn struct {
	net.Conn
	stream          *stream
	incoming        bool
	cancelAutoClose func() bool
}

// Write fails while the disk is stalled. The library's heartbeats do not touch the disk,
// so a leader with a hung disk would keep leading and commit nothing (hashicorp/raft#503).
func (c *conn) Write(data []byte) (int, error) {
	if c.stream.store.stalled() {
		return 0, fmt.Errorf("%w: this node's disk is stalled", errUnreachable)
	}
	return c.Conn.Write(data)
}

func (c *conn) Close() error {
	c.cancelAutoClose()
	if c.incoming {
		c.stream.peerClosed.Broadcast()
	}
	return c.Conn.Close()
}

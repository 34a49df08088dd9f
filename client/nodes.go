package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"github.com/shardwarden/shardwarden/api"
)

const (
	windowBytes = 4 << 20
	// maxReplyBytes takes the changes of the largest manifest.
	maxReplyBytes = 64 << 20
)

// nodes knows the cluster's gRPC addresses, and which one is in use.
type nodes struct {
	life   context.Context //nolint:containedctx // the client's lifetime
	config *Config

	mu        sync.Mutex
	addresses []string
	conns     map[string]*grpc.ClientConn
	current   *link
	turn      int
	// failures counts the nodes left or passed over since the addresses were last looked up.
	failures int

	// discovering is a lock that can be waited for with a deadline.
	discovering chan struct{}
	refresh     chan struct{}
}

// A link is one spell of using a node. Its context ends soon after the client
// has moved on.
type link struct {
	api.ShardwardenClient
	address string
	ctx     context.Context //nolint:containedctx // the link's lifetime
	end     context.CancelFunc

	mu     sync.Mutex
	stream *checkStream
}

func newNodes(life context.Context, config *Config) *nodes {
	return &nodes{
		life: life, config: config, addresses: slices.Clone(config.GRPCServers),
		conns: map[string]*grpc.ClientConn{}, discovering: make(chan struct{}, 1), refresh: make(chan struct{}, 1),
	}
}

// pick returns the link in use, or else makes one to the next node.
func (n *nodes) pick(ctx context.Context) (*link, error) {
	if err := n.discoverIfLost(ctx); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.life.Err() != nil {
		return nil, errClosed()
	}
	if n.current != nil {
		return n.current, nil
	}
	address := n.addresses[n.turn%len(n.addresses)]
	n.turn++
	if err := n.config.credentials().Check(address); err != nil { // the next node may be on this machine
		n.failures++
		return nil, api.Errorf(api.CodeUnavailable, "%s", api.AsError(err).GetMessage())
	}
	conn, err := n.connect(address)
	if err != nil {
		n.failures++
		return nil, api.Errorf(api.CodeInvalidArgument, "%q is not the address of a node: %v", address, err)
	}
	n.current = &link{ShardwardenClient: api.NewShardwardenClient(conn), address: address}
	n.current.ctx, n.current.end = context.WithCancel(n.life)
	return n.current, nil
}

func (n *nodes) connect(address string) (*grpc.ClientConn, error) {
	if conn := n.conns[address]; conn != nil {
		return conn, nil
	}
	conn, err := grpc.NewClient("passthrough:///"+address, slices.Concat(n.config.credentials().DialOptions(), []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: n.config.NodeTimeout,
		}),
	}, n.config.DialOptions)...)
	if err == nil {
		n.conns[address] = conn
	}
	return conn, err
}

// leave moves on from a node that failed, unless another request already has.
// Requests under way on the link may yet be answered: when Redis is down, a node
// fails a heartbeat just before it gives a check its verdict.
func (n *nodes) leave(failed *link) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current == failed {
		n.current = nil
		n.failures++
		time.AfterFunc(n.config.NodeTimeout, failed.end)
	}
}

// abandon is leave for a link that has nothing more to give.
func (n *nodes) abandon(failed *link) {
	n.leave(failed)
	failed.end()
}

func (n *nodes) count() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return max(len(n.addresses), 1)
}

func (n *nodes) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, conn := range n.conns {
		_ = conn.Close() // as above
	}
	clear(n.conns)
}

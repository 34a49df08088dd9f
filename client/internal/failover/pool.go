// Package failover connects the client to one node at a time, and moves to another
// when that node fails.
//
// A [Pool] knows the gRPC addresses of the nodes. It is given them, or it discovers them
// over HTTP and keeps them current. All requests share its current [Link]. The first
// request to see that link fail calls [Pool.MarkFailed], and the next [Pool.Pick] makes a
// link to the next address.
//
// [Call] and [Retry] repeat one request in that way, and [Pool.KeepStream] reopens a
// long-lived stream. Only an "unavailable" error is a reason to try another node. If it
// says that the token is over its request rate, all requests pause instead.
//
// A Pool is safe for concurrent use, and does no I/O under its mutex. Errors are, or wrap,
// an [*api.Error].
package failover

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

const (
	windowBytes = 4 << 20
	// maxReplyBytes is enough for the changes of the largest manifest.
	maxReplyBytes = 64 << 20
)

// Config has the fields of the client's own Config that concern connections, with the
// defaults filled in.
type Config struct {
	// Servers are HTTP addresses at which to discover the nodes. Without any, GRPCServers
	// are used as they are.
	Servers, GRPCServers []string
	Credentials          httpclient.Credentials
	DialOptions          []grpc.DialOption
	// Timeout bounds a request with all its attempts, and NodeTimeout one attempt.
	Timeout, NodeTimeout time.Duration
}

// A Pool holds the connections to the nodes, and knows which one is in use.
type Pool struct {
	life   context.Context //nolint:containedctx // the client's lifetime
	config Config

	// discovering is a mutex that can be waited for with a deadline.
	discovering *semaphore.Weighted
	refresh     async.Signal

	mu        sync.Mutex
	addresses []string
	conns     map[string]*grpc.ClientConn
	current   *Link
	// next, modulo the number of addresses, is the one to try next.
	next int
	// failures counts the nodes that were left or skipped since the last discovery.
	failures int

	// pausedUntil is set while a node has asked the client to wait.
	pausedUntil atomic.Pointer[time.Time]
}

// A Link is one period of using a node.
type Link struct {
	api.ShardwardenClient
	Address string

	ctx    context.Context //nolint:containedctx // the link's lifetime
	cancel context.CancelFunc
}

// Context ends soon after the pool has moved on to another link. Streams should use it.
func (l *Link) Context() context.Context { return l.ctx }

// NewPool connects to nothing yet. Once life has ended, requests fail with [ClosedError].
func NewPool(life context.Context, config Config) *Pool {
	return &Pool{
		life:        life,
		config:      config,
		discovering: semaphore.NewWeighted(1),
		refresh:     async.NewSignal(),
		addresses:   slices.Clone(config.GRPCServers),
		conns:       map[string]*grpc.ClientConn{},
	}
}

// Timeouts returns the configured ones.
func (p *Pool) Timeouts() Timeouts {
	return Timeouts{Total: p.config.Timeout, Attempt: p.config.NodeTimeout}
}

// Pick returns the current link, or else makes one to the next node. It first waits for as
// long as a node has asked.
func (p *Pool) Pick(ctx context.Context) (*Link, error) {
	if err := p.awaitPause(ctx); err != nil {
		return nil, err
	}
	if err := p.discoverIfNeeded(ctx); err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return nil, ClosedError()
	}
	if p.current != nil {
		return p.current, nil
	}

	address := p.addresses[p.next%len(p.addresses)]
	p.next++
	conn, err := p.connect(address)
	if err != nil {
		p.failures++
		return nil, err
	}
	p.current = &Link{ShardwardenClient: api.NewShardwardenClient(conn), Address: address}
	p.current.ctx, p.current.cancel = context.WithCancel(p.life)
	return p.current, nil
}

// connect needs the mutex. It does not wait: gRPC dials at the first request.
func (p *Pool) connect(address string) (*grpc.ClientConn, error) {
	if err := p.config.Credentials.Check(address); err != nil {
		// The error is temporary, because the token may be safe to send to the next node.
		return nil, api.Errorf(api.CodeUnavailable, "%s", api.AsError(err).GetMessage())
	}
	if conn := p.conns[address]; conn != nil {
		return conn, nil
	}
	tuning := []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.5, Jitter: 0.2, MaxDelay: 500 * time.Millisecond},
			MinConnectTimeout: p.config.NodeTimeout,
		}),
	}
	options := slices.Concat(p.config.Credentials.DialOptions(), tuning, p.config.DialOptions)
	conn, err := grpc.NewClient("passthrough:///"+address, options...)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalidArgument, "%q is not the address of a node: %v", address, err)
	}
	p.conns[address] = conn
	return conn, nil
}

// MarkFailed moves on from a link that failed, unless another request already has. It does
// nothing for a nil link.
//
// The link's context lasts for another NodeTimeout, because requests in flight may still
// be answered: when Redis is down, a node fails a heartbeat just before it answers a check.
func (p *Pool) MarkFailed(failed *Link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if failed != nil && failed == p.current {
		p.current = nil
		p.failures++
		time.AfterFunc(p.config.NodeTimeout, failed.cancel)
	}
}

// Abort is [Pool.MarkFailed] for a node that has frozen: it ends the link's context at once.
func (p *Pool) Abort(failed *Link) {
	p.MarkFailed(failed)
	failed.cancel()
}

// size is the number of known nodes, and at least 1.
func (p *Pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(len(p.addresses), 1)
}

// Close closes the connections. Call it after the pool's context has ended.
func (p *Pool) Close() {
	p.mu.Lock()
	unused := p.removeConnsExcept(nil)
	p.mu.Unlock()
	closeAll(unused)
}

// removeConnsExcept needs the mutex. The caller closes the removed connections after
// unlocking, because closing one can wait for the network.
func (p *Pool) removeConnsExcept(keep []string) (removed []*grpc.ClientConn) {
	for address, conn := range p.conns {
		if !slices.Contains(keep, address) {
			removed = append(removed, conn)
			delete(p.conns, address)
		}
	}
	return removed
}

func closeAll(conns []*grpc.ClientConn) {
	for _, conn := range conns {
		_ = conn.Close() // fails only if it is closed already
	}
}

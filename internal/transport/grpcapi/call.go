package grpcapi

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

const (
	// messagePrefixBytes is what gRPC puts before each message.
	messagePrefixBytes = 5
	// Probes are bounded by connection, so that no stranger can use up another's.
	probesPerConnection = 4
)

// A standing says what a call is counted against.
type standing int

const (
	known standing = iota
	// A login shows a token that the node has yet to look up.
	login
	// A probe is a health check without a token.
	probe
)

// A call is the context of one call, and the account of what it holds.
type call struct {
	access.Context
	meter *meter

	// The meter's lock guards the rest.
	standing standing
	holder   string
	// held is the bytes that have arrived, and are not decoded yet.
	held  int
	share limits.Share
	// due is set while the call cannot go on without a message.
	due bool
	// waited is how long sweeps have seen it stand still.
	waited          time.Duration
	ended, released bool
	failure         error
	stream          statusWriter // nil until the handler runs
	gone            chan struct{}
}

// A statusWriter is gRPC's side of a call. It can end one whose handler is waiting
// for a message, which a context could only by costing every call a timer.
type statusWriter interface{ WriteStatus(*status.Status) error }

type callKey struct{}

func (c *call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// open starts the account of the call whose headers were just read.
func (m *meter) open(ctx context.Context, caller access.Caller, as standing) (*call, error) {
	c := &call{Context: access.Context{Context: ctx, Caller: caller}, meter: m, standing: as, due: true}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.closed:
		return nil, api.Errorf(api.CodeUnavailable, "the connection is closed")
	case as == known:
		if err := c.charge(caller); err != nil {
			return nil, err
		}
	case as == login:
		c.share = m.guard.Memory.Logins.Share("")
	case m.probes == probesPerConnection:
		return nil, api.Errorf(api.CodeUnavailable, "this connection has %d health checks under way, which is the limit", m.probes)
	default:
		m.probes++
	}
	m.calls[m.in.latest.stream()] = c
	return c, nil
}

// charge puts the call on its caller's account. It needs the lock.
func (c *call) charge(caller access.Caller) error {
	g := c.meter.guard
	if err := g.calls.add(caller); err != nil {
		return err
	}
	c.share.Return()
	c.standing, c.holder, c.share = known, caller.ID(), g.Memory.Messages.Share(caller.ID())
	return c.hold(0)
}

// hold needs the lock.
func (c *call) hold(bytes int) error {
	c.held += bytes
	switch {
	case c.standing == probe && c.held > harmlessBytes:
		return api.Errorf(api.CodeLimitExceeded, "a health check is over the limit of %d bytes", harmlessBytes)
	case c.standing != probe && !c.share.Resize(c.held):
		return limits.ErrBusy()
	default:
		return nil
	}
}

// release needs the lock.
func (c *call) release() {
	c.released = true
	c.share.Return()
	switch c.standing {
	case known:
		c.meter.guard.calls.remove(c.holder)
	case probe:
		c.meter.probes--
	default:
	}
	if c.gone != nil {
		close(c.gone)
	}
}

// begin is a handler's first step, and end its last. due is false of a stream that
// its client may leave idle.
func begin(ctx context.Context, due bool) (*call, error) {
	c, _ := ctx.Value(callKey{}).(*call)
	stream, _ := grpc.ServerTransportStreamFromContext(ctx).(statusWriter)
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	c.stream, c.due = stream, due
	return c, c.failure
}

func (c *call) end() {
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	c.ended, c.waited = true, 0
}

func (c *call) loggedIn(caller access.Caller) error {
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	if c.released {
		return context.Canceled
	}
	return c.charge(caller)
}

func (c *call) decoded(bytes int) {
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	c.due, c.waited = false, 0
	if c.held = max(0, c.held-bytes-messagePrefixBytes); !c.released && c.standing != probe {
		c.share.Resize(c.held)
	}
}

// fail ends the call from outside its handler.
func (c *call) fail(err error) {
	c.meter.mu.Lock()
	stream := c.stream
	if c.failure == nil {
		c.failure, c.ended, c.waited = err, true, 0
	}
	c.meter.mu.Unlock()
	if stream != nil {
		_ = stream.WriteStatus(status.Convert(err)) // or else a sweep closes the connection
	}
}

// explain prefers the cause of a failed read to gRPC's word for it.
func (c *call) explain(err error) error {
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	if c.failure != nil {
		return c.failure
	}
	return err
}

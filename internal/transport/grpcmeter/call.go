package grpcmeter

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

const (
	// messagePrefixBytes is the size of the header that gRPC puts before each message.
	messagePrefixBytes = 5
	maxLogins          = 16
	// Health checks are limited by connection, so that no client can make another's fail.
	healthChecksPerConnection = 4
	maxHealthCheckBytes       = 1 << 10
)

// Kind says which limits apply to a call.
type Kind int

const (
	// Authenticated is a call whose caller is known. It counts against that caller.
	Authenticated Kind = iota
	// Login is a call whose token the node has yet to look up.
	Login
	// HealthCheck is a call that needs no token and has none.
	HealthCheck
)

// Call accounts for what one call holds. It is also that call's context.
type Call struct {
	context.Context //nolint:containedctx // a Call is a context
	conn            *conn
	// endLogin frees the slot of a Login. It is nil for other kinds.
	endLogin func()

	// The connection's lock guards the rest.
	kind   Kind
	caller access.Caller
	// buffered counts the bytes that have arrived and are not decoded yet.
	buffered int
	share    limits.Share
	// needsMessage is set while the call cannot go on without a message.
	needsMessage bool
	// stalledFor is how long the call has made no progress, as counted by sweeps.
	stalledFor time.Duration
	// finished is set once the handler has returned or the call was aborted, and
	// released once its last frame has passed.
	finished, released bool
	onRelease          chan struct{} // closed by release, if set
	afterRelease       func()        // called by release, if set
	abortCause         error
	stream             statusWriter // nil until the handler runs
}

// statusWriter is the unofficial part of grpc-go's transport stream. A context could
// also interrupt a handler that waits for a message, but at the cost of a timer for each call.
type statusWriter interface{ WriteStatus(*status.Status) error }

type callKey struct{}

// Value implements [context.Context].
func (c *Call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Open starts to account for a call, and returns its context. It must be called in the
// tap handle. caller is the zero value unless the kind is Authenticated.
func Open(ctx context.Context, kind Kind, caller access.Caller) (context.Context, error) {
	conn := connOf(ctx)
	c := &Call{Context: ctx, conn: conn, kind: kind, needsMessage: true}
	conn.mu.Lock()
	defer conn.mu.Unlock()
	if conn.closed {
		return ctx, api.Errorf(api.CodeUnavailable, "the connection is closed")
	}
	switch kind {
	case Authenticated:
		if err := c.chargeTo(caller); err != nil {
			return ctx, err
		}
	case Login:
		if !conn.meter.logins.TryAcquire(1) {
			return ctx, api.Errorf(api.CodeUnavailable, "too many calls without a known token are under way")
		}
		c.endLogin = sync.OnceFunc(func() { conn.meter.logins.Release(1) })
		context.AfterFunc(ctx, c.endLogin) // the call may end before its handler runs
		c.share = conn.meter.config.Memory.AnonymousMessages.Share("")
	case HealthCheck:
		if conn.healthChecks == healthChecksPerConnection {
			return ctx, api.Errorf(api.CodeUnavailable, "this connection has %d health checks under way, which is the limit", conn.healthChecks)
		}
		conn.healthChecks++
	}
	conn.calls[conn.in.header.streamID()] = c
	return c, nil
}

// Begin is the first step of a handler, which must then defer [Call.End]. needsMessage
// is false for a stream that its client may leave idle.
func Begin(ctx context.Context, needsMessage bool) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	stream, _ := grpc.ServerTransportStreamFromContext(ctx).(statusWriter)
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	c.stream = stream
	c.needsMessage = needsMessage
	return c
}

// End starts the time within which the client must read the rest of the reply.
func (c *Call) End() {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	c.finished = true
	c.stalledFor = 0
}

// AfterRelease has done called once the call's last frame has passed, or its connection has
// closed. It may be used once for a call, and done must not block.
func (c *Call) AfterRelease(done func()) {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if c.released {
		done()
		return
	}
	c.afterRelease = done
}

// Caller returns the caller that was given to [Open]. For a Login, it finds the caller
// with logIn instead, and moves the call to that caller's account. It fails if the call
// was aborted before its handler began.
func (c *Call) Caller(logIn func() (access.Caller, error)) (access.Caller, error) {
	if err := c.AbortCause(); err != nil {
		return access.Caller{}, err
	}
	if c.endLogin == nil {
		return c.caller, nil // written only before the handler began
	}
	caller, err := logIn()
	c.endLogin()
	if err != nil {
		return caller, err
	}
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if c.released {
		return caller, context.Canceled
	}
	return caller, c.chargeTo(caller)
}

// Decoded stops charging for a message of that size.
func (c *Call) Decoded(bytes int) {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	c.needsMessage = false
	c.stalledFor = 0
	c.buffered = max(0, c.buffered-bytes-messagePrefixBytes)
	if !c.released && c.kind != HealthCheck {
		c.share.Resize(c.buffered)
	}
}

// AbortCause returns why the meter has aborted the call, or nil. It explains a failed
// read better than the error of grpc-go does.
func (c *Call) AbortCause() error {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	return c.abortCause
}

// abort ends the call from outside its handler.
func (c *Call) abort(cause error) {
	c.conn.mu.Lock()
	stream := c.stream
	if c.abortCause == nil {
		c.abortCause = cause
		c.finished = true
		c.stalledFor = 0
	}
	c.conn.mu.Unlock()
	if stream != nil {
		_ = stream.WriteStatus(status.Convert(cause)) // if this fails, a sweep closes the connection
	}
}

// chargeTo makes the call Authenticated. It needs the lock.
func (c *Call) chargeTo(caller access.Caller) error {
	meter := c.conn.meter
	if err := meter.calls.Acquire(caller); err != nil {
		return err
	}
	c.kind = Authenticated
	c.caller = caller
	c.share.Return()
	c.share = meter.config.Memory.Messages.Share(caller.ID())
	return c.addBuffered(0)
}

// addBuffered needs the lock.
func (c *Call) addBuffered(bytes int) error {
	c.buffered += bytes
	if c.kind == HealthCheck {
		if c.buffered > maxHealthCheckBytes {
			return api.Errorf(api.CodeLimitExceeded, "a health check is over the limit of %d bytes", maxHealthCheckBytes)
		}
		return nil
	}
	if !c.share.Resize(c.buffered) {
		return limits.ErrBusy()
	}
	return nil
}

// release gives back all that the call holds. It needs the lock.
func (c *Call) release() {
	c.released = true
	c.share.Return()
	switch c.kind {
	case Authenticated:
		c.conn.meter.calls.Release(c.caller.ID())
	case HealthCheck:
		c.conn.healthChecks--
	case Login: // its slot is freed when its context ends
	}
	if c.afterRelease != nil {
		c.afterRelease()
	}
	if c.onRelease != nil {
		close(c.onRelease)
	}
}

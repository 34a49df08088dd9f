package failover

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/retry"
)

// ResendWindow is how long a request with an id may be repeated. The cluster recognises
// the id for 30 seconds. After that, a repeat would take effect again.
const ResendWindow = 25 * time.Second

// ClosedError returns the error of a request that the closing of the client has ended.
func ClosedError() error {
	return api.Errorf(api.CodeUnavailable, "the client is closed")
}

// WithContextError adds the error of ctx to err if both are set, so that errors.Is can
// tell a caller that its own context ended the request.
func WithContextError(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("%w (%w)", err, ctx.Err())
}

// Timeouts bound a request as a whole, and each attempt at it.
type Timeouts struct {
	Total, Attempt time.Duration
}

// An Attempt sends a request to one node.
type Attempt[Reply any] func(context.Context, *Link) (Reply, error)

// Call is [Retry] for one unary method, with the configured timeouts. The request must be
// safe to repeat.
func Call[Request, Reply any](
	ctx context.Context, p *Pool,
	method func(api.ShardwardenClient, context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (Reply, error) {
	timeouts := p.Timeouts()
	withID, ok := any(request).(interface{ GetRequestId() string })
	if ok && withID.GetRequestId() != "" {
		timeouts.Total = min(timeouts.Total, ResendWindow)
	}
	return Retry(ctx, p, timeouts, func(ctx context.Context, link *Link) (Reply, error) {
		return method(link, ctx, request)
	})
}

// Retry runs attempt on one node after another, until it gets an answer other than
// "unavailable" or time is up. It backs off each time that every node has been tried.
func Retry[Reply any](ctx context.Context, p *Pool, timeouts Timeouts, attempt Attempt[Reply]) (Reply, error) {
	bounded, cancel := context.WithTimeout(ctx, timeouts.Total)
	defer cancel()
	var backoff retry.Backoff
	var failure *api.Error
	for attempts := 1; ; attempts++ {
		var reply Reply
		link, err := p.Pick(bounded)
		if err == nil {
			once, cancel := context.WithTimeout(bounded, timeouts.Attempt)
			reply, err = attempt(once, link)
			cancel()
		}
		if err == nil {
			return reply, nil
		}
		if p.life.Err() != nil {
			return reply, WithContextError(ctx, ClosedError())
		}
		// An earlier failure says more than one that the deadline caused.
		if failure == nil || bounded.Err() == nil {
			failure = api.AsError(err)
		}
		if !failure.Temporary() || bounded.Err() != nil {
			return reply, WithContextError(ctx, failure)
		}
		p.handleUnavailable(link, failure)
		triedAll := attempts%p.size() == 0
		if triedAll && !backoff.Wait(bounded) {
			return reply, WithContextError(ctx, failure)
		}
	}
}

// Once makes one attempt on the current node, and leaves that node if it is unavailable.
// It is for a request that must be built anew for each attempt.
func Once[Reply any](p *Pool, timeout time.Duration, attempt Attempt[Reply]) (reply Reply, _ error) {
	ctx, cancel := context.WithTimeout(p.life, timeout)
	defer cancel()
	link, err := p.Pick(ctx)
	if err != nil {
		return reply, err
	}
	reply, err = attempt(ctx, link)
	if err != nil && api.AsError(err).Temporary() {
		p.handleUnavailable(link, api.AsError(err))
	}
	return reply, err
}

// KeepStream runs follow again and again, until ctx ends. follow opens a stream on the
// link and reads it for as long as it can. It should reset backoff once the stream works.
//
// If follow returns nil, it runs again at once. After an error, KeepStream calls failed,
// leaves the node if that is unavailable, and backs off.
func (p *Pool) KeepStream(ctx context.Context, backoff *retry.Backoff, follow func(*Link) error, failed func(*api.Error)) {
	for ctx.Err() == nil {
		link, err := p.Pick(ctx)
		if err == nil {
			err = follow(link)
		}
		if err == nil || ctx.Err() != nil {
			continue
		}
		failure := api.AsError(err)
		failed(failure)
		if failure.Temporary() {
			p.handleUnavailable(link, failure)
		}
		backoff.Wait(ctx)
	}
}

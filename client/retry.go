package client

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
)

const (
	firstPause = 10 * time.Millisecond
	maxPause   = 250 * time.Millisecond
	// slowPause follows an error that a retry is unlikely to mend soon.
	slowPause = time.Second
	// resendFor stays within the 30 seconds in which the cluster knows a request again.
	resendFor = 25 * time.Second
)

func errClosed() error {
	return api.Errorf(api.CodeUnavailable, "the client is closed")
}

// withCause lets errors.Is tell a caller that its own context ended the request.
func withCause(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("%w (%w)", err, ctx.Err())
}

// retry runs attempt on one node after another, until it gets an answer other
// than unavailable or time is up. Each attempt gets at most patience.
func retry[Reply any](ctx context.Context, c *Client, patience time.Duration, attempt func(context.Context, *link) (Reply, error)) (Reply, error) {
	return retryFor(ctx, c, c.config.Timeout, patience, attempt)
}

// retryFor is retry with another timeout than the configured one.
func retryFor[Reply any](
	ctx context.Context, c *Client, timeout, patience time.Duration, attempt func(context.Context, *link) (Reply, error),
) (reply Reply, err error) {
	defer func(caller context.Context) { err = withCause(caller, err) }(ctx)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var failure *api.Error
	for tries, wait := 1, firstPause; ; tries++ {
		link, err := c.nodes.pick(ctx)
		if err == nil {
			once, cancel := context.WithTimeout(ctx, patience)
			reply, err = attempt(once, link)
			cancel()
		}
		if err == nil {
			return reply, nil
		}
		// The cause before the deadline says more than the deadline.
		if failure == nil || ctx.Err() == nil {
			failure = api.AsError(err)
		}
		if c.life.Err() != nil {
			return reply, errClosed()
		}
		if !failure.Temporary() || ctx.Err() != nil {
			return reply, failure
		}
		if link != nil {
			c.nodes.leave(link)
		}
		if tries%c.nodes.count() == 0 { // every node has had its turn
			if !pause(ctx, wait) {
				return reply, failure
			}
			wait = min(2*wait, maxPause)
		}
	}
}

// unary is retry for one request, which must be safe to repeat.
func unary[Request, Reply any](
	ctx context.Context, c *Client, method func(api.ShardwardenClient, context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (Reply, error) {
	return retryFor(ctx, c, c.timeoutOf(request), c.config.NodeTimeout, func(ctx context.Context, node *link) (Reply, error) {
		return method(node, ctx, request)
	})
}

// timeoutOf keeps a request with an id from being repeated once the cluster may have
// forgotten it, when it would take effect again.
func (c *Client) timeoutOf(request any) time.Duration {
	named, ok := request.(interface{ GetRequestId() string })
	if ok && named.GetRequestId() != "" {
		return min(c.config.Timeout, resendFor)
	}
	return c.config.Timeout
}

// A problemLog logs a lasting problem once, not at each retry.
type problemLog struct {
	last atomic.Pointer[string]
}

// isNew notes the current problem, which is empty for none, and reports whether to log it.
func (l *problemLog) isNew(problem string) bool {
	last := l.last.Swap(&problem)
	return problem != "" && (last == nil || *last != problem)
}

package failover

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
)

// maxPause is more than a node asks for.
const maxPause = 5 * time.Second

// handleUnavailable reacts to a temporary failure on a link. A node that names a time to
// wait is healthy, and leaving it would only end the client's streams.
func (p *Pool) handleUnavailable(link *Link, failure *api.Error) {
	retryAfterMS := min(failure.GetRetryAfterMs(), maxPause.Milliseconds())
	if retryAfterMS <= 0 {
		p.MarkFailed(link)
		return
	}
	p.pausedUntil.Store(new(time.Now().Add(time.Duration(retryAfterMS) * time.Millisecond)))
}

func (p *Pool) awaitPause(ctx context.Context) error {
	until := p.pausedUntil.Load()
	if until == nil {
		return nil
	}
	if !async.Sleep(ctx, time.Until(*until)) {
		return api.Errorf(api.CodeUnavailable, "the token is over its request rate")
	}
	p.pausedUntil.CompareAndSwap(until, nil)
	return nil
}

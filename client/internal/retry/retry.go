// Package retry is the client's one policy for the time between two attempts. It also
// says which errors are not worth another attempt ([IsMalformed]), and which are new enough
// to be logged ([Problem]).
//
// The delay doubles from [MinDelay] to [MaxDelay]. Each delay is cut by a random part
// of up to a quarter, so that shards which lost a node at the same moment do not all
// come back at the same moment.
package retry

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
)

const (
	// MinDelay follows the first failure.
	MinDelay = 10 * time.Millisecond
	// MaxDelay is the longest delay of a [Backoff].
	MaxDelay = 250 * time.Millisecond
	// SlowDelay follows an error that is not temporary, where giving up is no option.
	SlowDelay = time.Second
)

// Jitter returns a random time between three quarters of d and d.
func Jitter(d time.Duration) time.Duration {
	return d - rand.N(d/4+1) //nolint:gosec // need not be secret
}

// A Backoff gives the delays of one series of attempts. The zero value is ready to use.
// It is not safe for concurrent use.
type Backoff struct {
	// Initial is the first delay. The default is [MinDelay].
	Initial time.Duration

	next time.Duration
}

// Next returns the delay before the next attempt.
func (b *Backoff) Next() time.Duration {
	delay := cmp.Or(b.next, b.Initial, MinDelay)
	b.next = min(2*delay, MaxDelay)
	return Jitter(delay)
}

// Wait sleeps for the next delay. It returns false if ctx ends first.
func (b *Backoff) Wait(ctx context.Context) bool {
	return async.Sleep(ctx, b.Next())
}

// Reset starts a new series, as after a success.
func (b *Backoff) Reset() { b.next = 0 }

// IsMalformed reports whether no node will ever take the request that failed with err.
func IsMalformed(err error) bool {
	code := api.AsError(err).GetCode()
	return code == api.CodeInvalidArgument || code == api.CodeLimitExceeded
}

// A Problem remembers what is going wrong, so that it is logged once and not at every
// attempt. It is safe for concurrent use.
type Problem struct {
	kind atomic.Pointer[string]
}

// IsNew records the current kind of problem, and reports whether it differs from the last.
func (p *Problem) IsNew(kind string) bool {
	last := p.kind.Swap(&kind)
	return last == nil || *last != kind
}

// Clear records that the problem is over.
func (p *Problem) Clear() { p.kind.Store(nil) }

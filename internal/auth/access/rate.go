package access

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardwarden/shardwarden/api"
)

const (
	// DefaultTokenRate is in requests a second. It leaves room for hundreds of busy shards
	// that share one token.
	DefaultTokenRate = 50_000
	// minRetryAfter keeps a caller from coming back for each single request that frees up.
	minRetryAfter = 100 * time.Millisecond
	// maxRateBuckets is twice as many tokens as a cluster can have at one time.
	maxRateBuckets = 8192
)

// TokenRates limits the requests of each token on one node. A token may send one second's
// worth at once. It is safe for concurrent use, and different tokens share no lock.
type TokenRates struct {
	// PerSecond is 0 or less for no limit.
	PerSecond int

	buckets sync.Map // from a token's id to *rate.Limiter
	added   atomic.Int64
}

// Take counts one request, and returns 0. If the token is over its rate, it counts nothing,
// and returns how long to wait. A caller who needs no token has no limit.
func (t *TokenRates) Take(tokenID string) (retryAfter time.Duration) {
	if tokenID == "" || t.PerSecond <= 0 {
		return 0
	}
	bucket := t.bucketOf(tokenID)
	if bucket.Allow() {
		return 0
	}
	missing := 1 - bucket.Tokens()
	return max(time.Duration(missing/float64(t.PerSecond)*float64(time.Second)), minRetryAfter)
}

func (t *TokenRates) bucketOf(tokenID string) *rate.Limiter {
	bucket, known := t.buckets.Load(tokenID)
	if !known {
		if t.added.Add(1)%maxRateBuckets == 0 {
			t.buckets.Clear() // most belong to tokens that are gone
		}
		bucket, _ = t.buckets.LoadOrStore(tokenID, rate.NewLimiter(rate.Limit(t.PerSecond), t.PerSecond))
	}
	return bucket.(*rate.Limiter) //nolint:errcheck // nothing else is stored
}

// CheckRate counts a request against the caller's token. The error is "unavailable", because
// that is the only one that clients retry.
func (g *Guard) CheckRate(caller Caller) error {
	retryAfter := g.Rates.Take(caller.ID())
	if retryAfter == 0 {
		return nil
	}
	err := api.Errorf(api.CodeUnavailable, "%s sends this node more than %d requests a second, which is its --token-rate", caller.Token, g.Rates.PerSecond)
	err.RetryAfterMs = new(int64((retryAfter + time.Millisecond - 1) / time.Millisecond))
	g.OnRateExceeded(err)
	return err
}

// AwaitRate is [Guard.CheckRate] for a message of a stream that any error would end. It waits
// instead, and gRPC's flow control holds the sender back.
func (g *Guard) AwaitRate(ctx context.Context, caller Caller) error {
	for {
		err := g.CheckRate(caller)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(time.Duration(api.AsError(err).GetRetryAfterMs()) * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}

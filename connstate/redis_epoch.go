package connstate

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/store/keyspace"
)

const (
	epochLength = 16
	// clusterEpochTTL is how long the epochs of a Redis Cluster's slots are cached.
	clusterEpochTTL = time.Second
)

// An epochCache has the last known epoch of each bucket of a Redis Cluster.
type epochCache struct {
	mu      sync.Mutex
	slots   [keyspace.Buckets]string
	askedAt time.Time
}

// epoch asks a single Redis every time. The masters of a sharded Redis can lose data
// separately, so there it combines all buckets, which are asked at most once a second.
func (r *redisBackend) epoch(ctx context.Context) (string, error) {
	if !r.BySlot() {
		reply, err := r.inShardsSlot(ctx, epochScript, "epoch", rand.Text())
		return digestOf(reply.Texts()), err
	}
	if r.epochs.isDue() {
		r.askSlots(ctx)
	}
	r.epochs.mu.Lock()
	defer r.epochs.mu.Unlock()
	return digestOf(r.epochs.slots[:]), nil
}

// isDue is true for one caller in each clusterEpochTTL.
func (c *epochCache) isDue() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.askedAt) < clusterEpochTTL {
		return false
	}
	c.askedAt = time.Now()
	return true
}

// askSlots keeps the last epoch of a slot that does not answer. It waits only briefly,
// because a master that is down must not fail heartbeats.
func (r *redisBackend) askSlots(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout/4)
	defer cancel()
	runs := r.inEveryBucket(epochScript, "epoch", rand.Text())
	r.Run(ctx, runs...)
	r.epochs.mu.Lock()
	defer r.epochs.mu.Unlock()
	for bucket, run := range runs {
		reply := run.Reply()
		if reply.Err() == nil {
			r.epochs.slots[bucket] = reply.Text()
		}
	}
}

// digestOf returns "" unless every part is known.
func digestOf(parts []string) string {
	if len(parts) == 0 || slices.Contains(parts, "") {
		return ""
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, " ")))
	return hex.EncodeToString(sum[:])[:epochLength]
}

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

	"github.com/shardwarden/shardwarden/internal/store/luarun"
)

const (
	epochLength = 16
	// clusterEpochLife spaces the visits to every slot of a Redis Cluster.
	clusterEpochLife = time.Second
)

// An epochCache has what each slot of a Redis Cluster said last.
type epochCache struct {
	mu      sync.Mutex
	slots   [buckets]string
	askedAt time.Time
}

// epoch asks one Redis every time. A Cluster's masters lose data one by one, so there
// it is made of all slots, which are asked at most once a second.
func (r *redisBackend) epoch(ctx context.Context) (string, error) {
	if r.cluster == nil {
		reply, err := r.inShardsSlot(ctx, epochScript, "epoch", rand.Text())
		return digestOf(reply), err
	}
	if r.epochs.isDue() {
		r.askSlots(ctx)
	}
	r.epochs.mu.Lock()
	defer r.epochs.mu.Unlock()
	return digestOf(r.epochs.slots[:]), nil
}

// isDue is true for one caller in each clusterEpochLife.
func (c *epochCache) isDue() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.askedAt) < clusterEpochLife {
		return false
	}
	c.askedAt = time.Now()
	return true
}

// askSlots keeps the last answer of a slot that gives none. It waits only briefly: a
// master that is down must not fail heartbeats.
func (r *redisBackend) askSlots(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout/4)
	defer cancel()
	token := rand.Text()
	var runs []*luarun.Invocation
	for _, base := range r.bases {
		runs = append(runs, &luarun.Invocation{Script: epochScript, Keys: []string{base, base + "epoch"}, Args: []any{token}})
	}
	r.Run(ctx, runs...)
	r.epochs.mu.Lock()
	defer r.epochs.mu.Unlock()
	for bucket, run := range runs {
		if reply, err := run.Reply.StringSlice(); err == nil {
			r.epochs.slots[bucket] = reply[0]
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

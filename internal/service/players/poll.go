package players

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/internal/service/wakeup"
)

// noticePoll is the most that a lost wake-up delays a recall or a lift.
const noticePoll = 500 * time.Millisecond

// waitingSyncs has the shard of each sync that waits on this node. The limits on requests bound it.
type waitingSyncs struct {
	mu     sync.Mutex
	shards map[*wakeup.Waiter]string
}

func (w *waitingSyncs) add(waiter *wakeup.Waiter, shard string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shards == nil {
		w.shards = map[*wakeup.Waiter]string{}
	}
	w.shards[waiter] = shard
}

func (w *waitingSyncs) remove(waiter *wakeup.Waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.shards, waiter)
}

func (w *waitingSyncs) byShard() map[string][]*wakeup.Waiter {
	w.mu.Lock()
	defer w.mu.Unlock()
	waiters := make(map[string][]*wakeup.Waiter, len(w.shards))
	for waiter, shard := range w.shards {
		waiters[shard] = append(waiters[shard], waiter)
	}
	return waiters
}

// pollNotices makes up for lost wake-ups until ctx ends. It asks the store about all waiting
// syncs at once, so that an idle one costs it next to nothing.
func (s *Service) pollNotices(ctx context.Context) {
	ticker := time.NewTicker(noticePoll)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.wakeSyncsWithNotices(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (s *Service) wakeSyncsWithNotices(ctx context.Context) {
	waiters := s.syncs.byShard()
	shards := slices.Collect(maps.Keys(waiters))
	toWake, err := s.config.Store.WithNotices(ctx, shards)
	if err != nil {
		// Each sync then asks by itself, and tells its shard if the store is down.
		toWake = shards
	}
	for _, shard := range toWake {
		for _, waiter := range waiters[shard] {
			waiter.Wake()
		}
	}
}

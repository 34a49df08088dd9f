package relay

import (
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/shardwarden/shardwarden/internal/store/expiring"
)

// A throttle limits how often some work is done for each shard.
type throttle struct {
	clock   func() time.Duration
	running singleflight.Group

	mu     sync.Mutex
	recent expiring.Map[string, struct{}]
}

func newThrottle() *throttle {
	return &throttle{clock: expiring.NewClock(), recent: expiring.Map[string, struct{}]{Limit: maxRemembered}}
}

// do runs work, unless it has succeeded for this shard within the last interval. Callers at
// the same time share one run.
func (t *throttle) do(shard string, interval time.Duration, work func() error) error {
	if len(t.dueWithin(0, []string{shard})) == 0 {
		return nil
	}
	_, err, _ := t.running.Do(shard, func() (any, error) {
		err := work()
		if err == nil {
			t.succeeded(interval, shard)
		}
		return nil, err
	})
	return err
}

// dueWithin returns the shards whose interval is over by then.
func (t *throttle) dueWithin(ahead time.Duration, shards []string) (due []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	then := t.clock() + ahead
	for _, shard := range shards {
		if _, done := t.recent.Get(then, shard); !done {
			due = append(due, shard)
		}
	}
	return due
}

func (t *throttle) succeeded(interval time.Duration, shards ...string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	until := t.clock() + interval
	for _, shard := range shards {
		t.recent.Put(shard, struct{}{}, until)
	}
}

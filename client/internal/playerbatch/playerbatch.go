// Package playerbatch sends the background requests about players in batches: connects,
// disconnects, writes of open intervals, and take-backs.
//
// An [Item] waits in one queue. When a batch is about to leave, the item builds its
// request, so that each attempt carries current data. An item that fails is queued again
// for as long as it wants to be.
//
// A lone item leaves at once, and no batch waits for the reply to another. Batches can
// therefore overtake each other: an item that must follow another has to wait for that
// one's answer before it is added.
//
// A [Batcher] is safe for concurrent use. It calls items from its own goroutines and holds
// no lock meanwhile, so an item may call Add. Its user bounds the number of items.
package playerbatch

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/client/internal/retry"
	"github.com/shardwarden/shardwarden/internal/shared/bounds"
)

const (
	// maxItems stays well below what a node takes in one batch.
	maxItems = bounds.MaxBatchItems / 8
	// A batch takes no further item once it has maxBytes. The largest item has 2 MiB, and
	// a node takes 4.
	maxBytes = 1 << 20

	maxInFlight = 64
	// From eagerBatches on, each batch in flight makes the next one gather items for another
	// gatherStep. That spreads the batches evenly over a long round trip.
	eagerBatches = 2
	gatherStep   = 250 * time.Microsecond

	// itemDelay comes before an item is sent again that failed while its batch succeeded.
	itemDelay = 100 * time.Millisecond
)

// An Item is one request that is repeated until it is answered. It must not be added
// again while it is queued or in flight.
type Item interface {
	// AddTo builds the request for one attempt, and gives it to one of the batch's Add
	// methods. An item that is no longer needed adds nothing.
	AddTo(*Batch)
	// Failed is called after an attempt has failed, and reports whether to make another.
	Failed(*api.Error) (again bool)
}

// A Batcher sends the items of one shard.
type Batcher struct {
	pool  *failover.Pool
	shard string
	log   *slog.Logger

	queue   async.Queue[Item]
	wake    async.Signal
	problem retry.Problem

	mu       sync.Mutex
	inFlight int
	// After a batch has failed, none leaves before notBefore.
	notBefore time.Time
	backoff   retry.Backoff
}

// New returns a Batcher, which sends nothing until [Batcher.Run].
func New(pool *failover.Pool, shard string, log *slog.Logger) *Batcher {
	return &Batcher{pool: pool, shard: shard, log: log, wake: async.NewSignal()}
}

// Add queues items. It does not wait.
func (b *Batcher) Add(items ...Item) {
	b.queue.Push(items...)
	b.wake.Notify()
}

// AddAfter queues items after a delay. It does not wait.
func (b *Batcher) AddAfter(delay time.Duration, items ...Item) {
	if len(items) > 0 {
		time.AfterFunc(delay, func() { b.Add(items...) })
	}
}

// Retry queues items again that have failed by themselves, after the usual delay.
func (b *Batcher) Retry(items ...Item) {
	b.AddAfter(retry.Jitter(itemDelay), items...)
}

// Run sends batches until life ends, and waits for those in flight.
func (b *Batcher) Run(life context.Context) {
	var sending sync.WaitGroup
	defer sending.Wait()
	for b.wake.Wait(life) {
		delay, ready := b.nextDelay()
		if !ready {
			continue
		}
		if delay > 0 && !async.Sleep(life, delay) {
			return
		}
		batch := b.nextBatch()
		if batch.size() == 0 {
			continue
		}
		b.addInFlight(1)
		sending.Go(func() {
			defer b.addInFlight(-1)
			b.send(batch)
		})
	}
}

// nextDelay returns how long to wait before the next batch is built. ready is false if
// there is nothing to send, or no room for another batch.
func (b *Batcher) nextDelay() (_ time.Duration, ready bool) {
	queued := b.queue.Len()
	b.mu.Lock()
	defer b.mu.Unlock()
	if queued == 0 || b.inFlight == maxInFlight {
		return 0, false
	}
	var gather time.Duration
	if queued < maxItems && b.inFlight >= eagerBatches {
		gather = time.Duration(b.inFlight-eagerBatches+1) * gatherStep
	}
	return max(gather, time.Until(b.notBefore)), true
}

func (b *Batcher) nextBatch() *Batch {
	batch := &Batch{request: &api.PlayerBatchRequest{Shard: b.shard}}
	for batch.size() < maxItems && batch.bytes < maxBytes {
		item, ok := b.queue.Pop()
		if !ok {
			break
		}
		item.AddTo(batch)
	}
	return batch
}

// addInFlight also has Run look at the queue again.
func (b *Batcher) addInFlight(change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.inFlight += change
	b.wake.Notify()
}

// send makes one attempt, gives each item its result, and queues the failed ones again.
func (b *Batcher) send(batch *Batch) {
	reply, err := failover.Once(b.pool, b.pool.Timeouts().Attempt, batch.send)
	b.updateBackoff(err)
	failed := batch.deliver(reply, err)
	if failed.permanent != nil && b.problem.IsNew(failed.permanent.GetCode()) {
		b.log.Warn("the cluster refuses requests about players; trying again slowly", "shard", b.shard, "error", failed.permanent)
	}
	if err != nil { // notBefore holds these back
		b.Add(failed.retrySoon...)
		b.Add(failed.retrySlowly...)
		return
	}
	b.Retry(failed.retrySoon...)
	b.AddAfter(retry.Jitter(retry.SlowDelay), failed.retrySlowly...)
}

// updateBackoff delays all batches after one has failed, until one succeeds.
func (b *Batcher) updateBackoff(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	switch {
	case err == nil:
		b.backoff.Reset()
		b.notBefore = now
	case now.Before(b.notBefore):
		// It failed together with another batch, which has set the delay.
	case api.AsError(err).Temporary():
		b.notBefore = now.Add(b.backoff.Next())
	default:
		b.notBefore = now.Add(retry.Jitter(retry.SlowDelay))
	}
}

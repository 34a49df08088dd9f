package checkbatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/client/internal/async"
	"github.com/shardwarden/shardwarden/client/internal/failover"
)

const (
	maxBatchCalls = 256
	// A batch costs about as much as minTargetSize calls, so calls are not spread over
	// batches that are smaller.
	minTargetSize = 16

	// eagerSenders take any batch: while one batch is being judged, the next is on its way.
	// More of them would only make batches smaller, so the lazySenders wait until a full
	// batch's worth of calls is queued.
	eagerSenders = 2
	lazySenders  = 6

	// A batch that has waited maxBatchWait is overdue, and leaves without a sender. Far from
	// the cluster, waiting for one would change the spacing of a player's calls by up to a
	// round trip.
	maxBatchWait = 2 * time.Millisecond
	// Overdue batches do wait once this many of them, or this many calls, are in flight.
	maxOverdueBatches = 256
	maxInFlight       = 8192
)

// Run sends batches until life ends, and then fails those that are still queued.
func (b *Batcher) Run(life context.Context) {
	var senders sync.WaitGroup
	for range eagerSenders {
		senders.Go(func() { b.runSender(life, b.anyQueued, 1) })
	}
	for range lazySenders {
		senders.Go(func() { b.runSender(life, b.fullQueued, maxBatchCalls) })
	}
	b.sendOverdue(life)
	senders.Wait()

	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for len(b.batches) > 0 {
		batch := b.pop()
		batch.err = failover.ClosedError()
		close(batch.done)
	}
}

// runSender sends one batch at a time, whenever at least minQueued calls are queued.
func (b *Batcher) runSender(life context.Context, wake async.Signal, minQueued int) {
	for wake.Wait(life) {
		batch := b.take(minQueued)
		if batch == nil {
			continue
		}
		b.sendAndFinish(life, batch)
		// Its callers are about to ask again, and should share the next batch.
		batch.callers.Wait()
	}
}

// sendOverdue sends the batches that no sender has taken in time.
func (b *Batcher) sendOverdue(life context.Context) {
	var sending errgroup.Group
	sending.SetLimit(maxOverdueBatches)
	for life.Err() == nil {
		batch, wait := b.takeOverdue()
		switch {
		case batch != nil:
			sending.Go(func() error {
				b.sendAndFinish(life, batch)
				return nil
			})
		case wait > 0:
			time.Sleep(wait)
		default:
			b.batchAdded.Wait(life)
		}
	}
	_ = sending.Wait() // each batch holds its own error
}

func (b *Batcher) sendAndFinish(life context.Context, batch *batch) {
	batch.exceptions, batch.err = b.send(life, batch)
	b.mu.Lock()
	b.targetSize = (b.queued + b.inFlight) / eagerSenders
	b.inFlight -= batch.count
	b.mu.Unlock()
	close(batch.done)
}

// batchWithRoom returns the batch to which that many calls should be added. It needs
// the mutex.
func (b *Batcher) batchWithRoom(calls int) *batch {
	if len(b.batches) > 0 {
		last := b.batches[len(b.batches)-1]
		fits := last.count+calls <= maxBatchCalls
		// Behind a backlog, batches are filled to the limit.
		wantsMore := len(b.batches) > 1 || last.count < max(b.targetSize, minTargetSize)
		if fits && wantsMore {
			return last
		}
	}
	batch := &batch{created: time.Now(), encoded: make([]byte, 0, usualBatchBytes), done: make(chan struct{})}
	b.batches = append(b.batches, batch)
	b.wakeSenders()
	b.batchAdded.Notify()
	return batch
}

// wakeSenders needs the mutex.
func (b *Batcher) wakeSenders() {
	if b.queued > 0 {
		b.anyQueued.Notify()
	}
	if b.queued >= maxBatchCalls {
		b.fullQueued.Notify()
	}
}

// take returns the oldest batch, or nil if fewer than minQueued calls are queued.
func (b *Batcher) take(minQueued int) *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queued < minQueued {
		return nil
	}
	return b.pop()
}

// takeOverdue returns the oldest batch if it is overdue. Otherwise it returns how long to
// wait before asking again, which is 0 if the queue is empty.
func (b *Batcher) takeOverdue() (*batch, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.batches) == 0 {
		return nil, 0
	}
	if b.inFlight >= maxInFlight {
		return nil, maxBatchWait
	}
	if left := maxBatchWait - time.Since(b.batches[0].created); left > 0 {
		return nil, left
	}
	return b.pop(), 0
}

// pop needs the mutex.
func (b *Batcher) pop() *batch {
	batch := b.batches[0]
	b.batches = slices.Delete(b.batches, 0, 1)
	batch.taken = true
	b.queued -= batch.count
	b.inFlight += batch.count
	b.wakeSenders()
	return batch
}

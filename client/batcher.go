package client

import (
	"context"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
)

const (
	itemsPerBatch = 512
	// A batch takes no further item past this size. The largest item is 2 MiB, and
	// a node takes 4.
	bytesPerBatch = 1 << 20
	// maxBatches may be under way. Each beyond eagerBatches adds gatherStep to the time
	// for which the next gathers items, so that they cover a long round trip evenly.
	maxBatches, eagerBatches = 64, 2
	gatherStep               = 250 * time.Microsecond
	// itemPause comes before an item that failed by itself is sent again.
	itemPause = 100 * time.Millisecond
)

// A batchItem is a connect, a disconnect, a write of intervals or a take-back. It is
// in at most one queue or batch at a time.
type batchItem interface {
	// addTo builds the item's request anew for each try, so that its intervals have the
	// time that is left now. It adds nothing if the item is no longer needed.
	addTo(b *batch)
	// failed reports whether to try again.
	failed(err *api.Error) (again bool)
}

// A batch is one request, and the items that are in each of its lists.
type batch struct {
	request     *api.PlayerBatchRequest
	bytes       int
	connects    []*joining
	disconnects []*departure
	writes      []*write
	takeBacks   []*takeBack
}

func (b *batch) size() int {
	return len(b.connects) + len(b.disconnects) + len(b.writes) + len(b.takeBacks)
}

func (b *batch) countBytes(item proto.Message) {
	b.bytes += proto.Size(item)
}

// A batcher sends items until they are answered. Its queue is bounded by the limits
// on stays, departures and take-backs.
type batcher struct {
	mu       sync.Mutex
	queue    []batchItem
	underWay int
	// After a batch has failed, none leaves before notBefore.
	notBefore time.Time
	backoff   time.Duration

	wake signal
	// waiting has a slot for each connect that waits alone for its hand-over.
	waiting chan struct{}
	problem problemLog
}

func (b *batcher) init() {
	b.wake = newSignal()
	b.waiting = make(chan struct{}, maxWaitingConnects)
}

func (b *batcher) add(items ...batchItem) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue = append(b.queue, items...)
	b.wake.raise()
}

func (b *batcher) addAfter(wait time.Duration, items ...batchItem) {
	if len(items) > 0 {
		time.AfterFunc(wait, func() { b.add(items...) })
	}
}

// delay returns how long the next batch should gather items, and false if none can leave.
func (b *batcher) delay() (_ time.Duration, ready bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 || b.underWay == maxBatches {
		return 0, false
	}
	var gather time.Duration
	if len(b.queue) < itemsPerBatch {
		gather = time.Duration(max(b.underWay-eagerBatches+1, 0)) * gatherStep
	}
	return max(gather, time.Until(b.notBefore)), true
}

func (b *batcher) pop() batchItem {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.queue) == 0 {
		b.queue = nil
		return nil
	}
	item := b.queue[0]
	b.queue[0] = nil
	b.queue = b.queue[1:]
	return item
}

func (b *batcher) countUnderWay(change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.underWay += change
	b.wake.raise()
}

// pace lengthens the pause between batches after a failure, and ends it after a success.
func (b *batcher) pace(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err == nil:
		b.backoff = 0
	case time.Now().Before(b.notBefore): // it failed together with another
		return
	case api.AsError(err).Temporary():
		b.backoff = min(max(2*b.backoff, firstPause), maxPause)
	default:
		b.backoff = slowPause
	}
	b.notBefore = time.Now().Add(b.backoff)
}

// sendBatches runs until the client closes. No batch waits for the answer to another.
func (c *Client) sendBatches() {
	for c.batcher.wake.await(c.life) {
		wait, ready := c.batcher.delay()
		if !ready || (wait > 0 && !pause(c.life, wait)) {
			continue
		}
		b := c.nextBatch()
		if b.size() == 0 {
			continue
		}
		c.batcher.countUnderWay(1)
		c.tasks.Go(func() {
			defer c.batcher.countUnderWay(-1)
			c.sendBatch(b)
		})
	}
}

func (c *Client) nextBatch() *batch {
	b := &batch{request: &api.PlayerBatchRequest{Shard: c.config.Shard}}
	for b.size() < itemsPerBatch && b.bytes < bytesPerBatch {
		item := c.batcher.pop()
		if item == nil {
			break
		}
		item.addTo(b)
	}
	return b
}

// tryOnce asks the node in use, and moves on from it if it fails.
func tryOnce[Reply any](c *Client, timeout time.Duration, attempt func(context.Context, *link) (Reply, error)) (reply Reply, _ error) {
	ctx, cancel := context.WithTimeout(c.life, timeout)
	defer cancel()
	node, err := c.nodes.pick(ctx)
	if err != nil {
		return reply, err
	}
	reply, err = attempt(ctx, node)
	if err != nil && api.AsError(err).Temporary() {
		c.nodes.leave(node)
	}
	return reply, err
}

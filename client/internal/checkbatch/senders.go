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
	maxFrameCalls = 256
	// A frame costs about as much as minTargetSize calls, so calls are not spread over
	// frames that are smaller.
	minTargetSize = 16

	// eagerSenders take any frame: while one frame is being judged, the next is on its way.
	// More of them would only make frames smaller, so the lazySenders wait until a full
	// frame's worth of calls is queued.
	eagerSenders = 2
	lazySenders  = 6

	// A frame that has waited maxFrameWait is overdue, and leaves without a sender. Far from
	// the cluster, waiting for one would change the spacing of a player's calls by up to a
	// round trip.
	maxFrameWait = 2 * time.Millisecond
	// Overdue frames do wait once this many of them, or this many calls, are in flight.
	maxOverdueFrames = 256
	maxInFlight      = 8192
)

// Run sends frames until life ends, and then fails those that are still queued.
func (b *Batcher) Run(life context.Context) {
	var senders sync.WaitGroup
	for range eagerSenders {
		senders.Go(func() { b.runSender(life, b.anyQueued, 1) })
	}
	for range lazySenders {
		senders.Go(func() { b.runSender(life, b.fullQueued, maxFrameCalls) })
	}
	b.sendOverdue(life)
	senders.Wait()

	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	for len(b.frames) > 0 {
		f := b.pop()
		f.err = failover.ClosedError()
		close(f.done)
	}
}

// runSender sends one frame at a time, whenever at least minQueued calls are queued.
func (b *Batcher) runSender(life context.Context, wake async.Signal, minQueued int) {
	for wake.Wait(life) {
		f := b.take(minQueued)
		if f == nil {
			continue
		}
		b.sendAndFinish(life, f)
		// Its callers are about to ask again, and should share the next frame.
		f.callers.Wait()
	}
}

// sendOverdue sends the frames that no sender has taken in time.
func (b *Batcher) sendOverdue(life context.Context) {
	var sending errgroup.Group
	sending.SetLimit(maxOverdueFrames)
	for life.Err() == nil {
		f, wait := b.takeOverdue()
		switch {
		case f != nil:
			sending.Go(func() error {
				b.sendAndFinish(life, f)
				return nil
			})
		case wait > 0:
			time.Sleep(wait)
		default:
			b.frameAdded.Wait(life)
		}
	}
	_ = sending.Wait() // each frame holds its own error
}

func (b *Batcher) sendAndFinish(life context.Context, f *frame) {
	f.exceptions, f.err = b.send(life, f)
	b.mu.Lock()
	b.targetSize = (b.queued + b.inFlight) / eagerSenders
	b.inFlight -= f.count
	b.mu.Unlock()
	close(f.done)
}

// frameWithRoom returns the frame to which that many calls should be added. It needs
// the mutex.
func (b *Batcher) frameWithRoom(calls int) *frame {
	if len(b.frames) > 0 {
		last := b.frames[len(b.frames)-1]
		fits := last.count+calls <= maxFrameCalls
		// Behind a backlog, frames are filled to the limit.
		wantsMore := len(b.frames) > 1 || last.count < max(b.targetSize, minTargetSize)
		if fits && wantsMore {
			return last
		}
	}
	f := &frame{created: time.Now(), encoded: make([]byte, 0, usualFrameBytes), done: make(chan struct{})}
	b.frames = append(b.frames, f)
	b.wakeSenders()
	b.frameAdded.Notify()
	return f
}

// wakeSenders needs the mutex.
func (b *Batcher) wakeSenders() {
	if b.queued > 0 {
		b.anyQueued.Notify()
	}
	if b.queued >= maxFrameCalls {
		b.fullQueued.Notify()
	}
}

// take returns the oldest frame, or nil if fewer than minQueued calls are queued.
func (b *Batcher) take(minQueued int) *frame {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queued < minQueued {
		return nil
	}
	return b.pop()
}

// takeOverdue returns the oldest frame if it is overdue. Otherwise it returns how long to
// wait before asking again, which is 0 if the queue is empty.
func (b *Batcher) takeOverdue() (*frame, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.frames) == 0 {
		return nil, 0
	}
	if b.inFlight >= maxInFlight {
		return nil, maxFrameWait
	}
	if left := maxFrameWait - time.Since(b.frames[0].created); left > 0 {
		return nil, left
	}
	return b.pop(), 0
}

// pop needs the mutex.
func (b *Batcher) pop() *frame {
	f := b.frames[0]
	b.frames = slices.Delete(b.frames, 0, 1)
	f.taken = true
	b.queued -= f.count
	b.inFlight += f.count
	b.wakeSenders()
	return f
}

package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/passed"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	callsPerFrame = 256
	// While one frame is being judged, the next is on its way. More would only make
	// frames smaller, so the other senders wait for a frame's worth of calls.
	eagerSenders, senders = 2, 8
	// A frame costs about as much as this many calls, so it is not split below that.
	leastShare = 16
	// maxWaiting is a fraction of a second's work for a node.
	maxWaiting = 32768
	// A frame that has waited this long leaves without a sender. Far from the cluster,
	// waiting for one would change the spacing of a player's calls by up to a round trip.
	maxFrameWait = 2 * time.Millisecond
	// That holds until this many frames, or this many calls, are under way.
	maxOverdueFrames, maxUnderWay = 256, 8192
)

// A packer puts the calls of all callers that wait at the same moment into one
// frame. A lone call leaves at once, and no call waits long for others.
type packer struct {
	mu    sync.Mutex
	queue []*frame // the last is still filling
	// Calls in the queue, and those that have left it.
	waiting, underWay int
	// share is an eager sender's part of all calls, as of the last answer. Frames of
	// one size keep the node and the store busy by turns.
	share  int
	closed bool
	// These wake a sender, for any frame and for a full one.
	any, full chan struct{}
	// queued wakes the goroutine that sends overdue frames.
	queued signal
}

func (p *packer) init() {
	p.any, p.full = make(chan struct{}, 1), make(chan struct{}, 1)
	p.queued = newSignal()
}

// awaitFrame reads a caller's verdicts from its frame. sent is false if its calls
// have not left the client, and never will.
func (c *Client) awaitFrame(ctx context.Context, f *frame, own parcel, verdicts []Verdict) (sent bool, _ error) {
	defer f.callers.Done()
	select {
	case <-f.done:
		err := f.read(own, verdicts)
		if f.tries > 1 {
			doubtOverloaded(verdicts[:own.count])
		}
		return f.tries > 0, err
	case <-ctx.Done():
		c.packer.mu.Lock()
		defer c.packer.mu.Unlock()
		if !f.taken {
			// Its caller hears "unavailable", so it must open no interval later.
			f.withdrawn = append(f.withdrawn, own)
		}
		return f.taken, ctx.Err()
	}
}

// pack queues at most callsPerFrame calls for the rate rule, and does not wait. Those
// without a CallID get the ids that are numbered from firstID by their position.
func (c *Client) pack(calls []*registry.Call, firstID uint64) (*frame, parcel, error) {
	p := &c.packer
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
		return nil, parcel{}, errClosed()
	case p.waiting+len(calls) > maxWaiting:
		return nil, parcel{}, api.Errorf(api.CodeUnavailable, "%d checks are waiting already", p.waiting)
	}
	if p.waiting += len(calls); !p.hasRoom(len(calls)) {
		p.queue = append(p.queue, newFrame())
		p.wake()
		p.queued.raise()
	}
	f := p.queue[len(p.queue)-1]
	f.callers.Add(1)
	own := parcel{first: f.count, count: len(calls), from: len(f.passed)}
	for i, call := range calls {
		wire := passed.Call{RPCID: call.RPCID, Identity: call.Sender.Identity, Target: call.Target.ID, CallID: call.CallID, Method: call.Method}
		if wire.CallID == "" {
			var scratch [32]byte
			wire.CallID = string(c.appendID(scratch[:0], firstID+uint64(i)))
		}
		f.passed = passed.Append(f.passed, &wire)
	}
	own.to, f.count = len(f.passed), f.count+len(calls)
	return f, own, nil
}

func (p *packer) hasRoom(calls int) bool {
	if len(p.queue) == 0 {
		return false
	}
	last := p.queue[len(p.queue)-1]
	return last.count+calls <= callsPerFrame && (len(p.queue) > 1 || last.count < max(p.share, leastShare))
}

func (p *packer) wake() {
	signal := func(senders chan struct{}, least int) {
		if p.waiting >= least {
			select {
			case senders <- struct{}{}:
			default:
			}
		}
	}
	signal(p.any, 1)
	signal(p.full, callsPerFrame)
}

// take returns the oldest frame, unless fewer than least calls are waiting.
func (p *packer) take(least int) *frame {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.waiting < least {
		return nil
	}
	return p.pop()
}

// takeOverdue returns the oldest frame if it has waited long enough, or else how
// long to wait before asking again. That is 0 if no frame waits.
func (p *packer) takeOverdue() (*frame, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		return nil, 0
	}
	if p.underWay >= maxUnderWay {
		return nil, maxFrameWait
	}
	early := maxFrameWait - time.Since(p.queue[0].begun)
	if early > 0 {
		return nil, early
	}
	return p.pop(), 0
}

func (p *packer) pop() *frame {
	f := p.queue[0]
	p.queue, f.taken = slices.Delete(p.queue, 0, 1), true
	p.waiting, p.underWay = p.waiting-f.count, p.underWay+f.count
	p.wake()
	return f
}

func (p *packer) answered(f *frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.share = (p.waiting + p.underWay) / eagerSenders
	p.underWay -= f.count
}

// packChecks runs the senders, and fails what is left when the client closes.
func (c *Client) packChecks() {
	p := &c.packer
	var running sync.WaitGroup
	for i := range senders {
		wake, least := p.any, 1
		if i >= eagerSenders {
			wake, least = p.full, callsPerFrame
		}
		running.Go(func() {
			for {
				select {
				case <-wake:
				case <-c.life.Done():
					return
				}
				if f := p.take(least); f != nil {
					c.deliver(f)
					// They are about to ask again, and should share the next frame.
					f.callers.Wait()
				}
			}
		})
	}
	c.sendOverdue()
	running.Wait()
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for f := p.take(1); f != nil; f = p.take(1) {
		f.finish(nil, errClosed())
	}
}

// sendOverdue sends the frames that no sender has taken in time, until the client closes.
func (c *Client) sendOverdue() {
	var sending errgroup.Group
	sending.SetLimit(maxOverdueFrames)
	for c.packer.queued.await(c.life) {
		for c.life.Err() == nil {
			f, wait := c.packer.takeOverdue()
			if f != nil {
				sending.Go(func() error {
					c.deliver(f)
					return nil
				})
				continue
			}
			if wait == 0 {
				break
			}
			time.Sleep(wait)
		}
	}
	_ = sending.Wait() // each frame has its own error
}

func (c *Client) deliver(f *frame) {
	exceptions, err := c.sendFrame(f)
	c.packer.answered(f)
	f.finish(exceptions, err)
}

func (c *Client) sendFrame(f *frame) ([]*api.Exception, error) {
	if f.dropWithdrawn(); f.sent == 0 {
		return nil, nil
	}
	// The oldest deadline holds, so that no caller waits beyond its own.
	deadline := f.begun.Add(c.config.Timeout)
	if !time.Now().Before(deadline) {
		return nil, api.Errorf(api.CodeUnavailable, "earlier checks went unanswered for %v", c.config.Timeout)
	}
	ctx, cancel := context.WithDeadline(c.life, deadline)
	defer cancel()
	return retry(ctx, c, c.config.NodeTimeout, func(ctx context.Context, node *link) ([]*api.Exception, error) {
		f.tries++
		return node.check(ctx, c, f)
	})
}

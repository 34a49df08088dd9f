package ratestore

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	maxLanes = 16
	// With two round trips at once, the store works on one while the node
	// prepares the next. More would only make batches smaller.
	tripsPerLane = 2
	// batchSize closes a batch. One caller's attempts are never split.
	batchSize = 256
	maxQueued = 32768
)

var errOverloaded = errors.New("too many calls are waiting for it")

// A request is one caller's attempts for one lane. It owns its slices, because
// a caller that gives up leaves it behind in the queue.
type request struct {
	lane      int
	deadline  time.Time
	attempts  []Attempt
	positions []int // in the caller's list
	results   []Result
	done      chan struct{}
}

func newRequest(lane int, deadline time.Time, size int) *request {
	return &request{
		lane: lane, deadline: deadline, done: make(chan struct{}),
		attempts: make([]Attempt, 0, size), positions: make([]int, 0, size),
	}
}

func (r *request) add(position int, attempt *Attempt) {
	r.attempts = append(r.attempts, *attempt)
	r.positions = append(r.positions, position)
}

// wait prefers an answer to an ended ctx: one slow lane must not void the rest.
func (r *request) wait(ctx context.Context) (answered bool) {
	select {
	case <-r.done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// A lane queues the requests for one server. There is no timer: a lone request
// leaves at once, and those that arrive during its round trip share the next.
type lane struct {
	mu     sync.Mutex
	queue  []*request
	queued int // attempts
	trips  int
}

func (l *Limiter) enqueue(r *request) {
	lane := &l.lanes[r.lane]
	lane.mu.Lock()
	defer lane.mu.Unlock()
	if lane.queued+len(r.attempts) > maxQueued {
		r.results = make([]Result, len(r.attempts))
		for i := range r.results {
			r.results[i].Err = errOverloaded
		}
		close(r.done)
		return
	}
	lane.queue = append(lane.queue, r)
	lane.queued += len(r.attempts)
	if lane.trips < tripsPerLane {
		lane.trips++
		go func() {
			for batch := lane.next(); batch != nil; batch = lane.next() {
				l.send(batch)
			}
		}()
	}
}

// next takes a batch. When it returns nil, its caller's turn is over.
func (l *lane) next() []*request {
	l.mu.Lock()
	defer l.mu.Unlock()
	var batch []*request
	now := time.Now()
	for size := 0; len(l.queue) > 0 && size < batchSize; {
		r := l.queue[0]
		l.queue[0], l.queue = nil, l.queue[1:]
		l.queued -= len(r.attempts)
		// A caller that has heard "unavailable" must not open an interval later.
		if now.Before(r.deadline) {
			batch, size = append(batch, r), size+len(r.attempts)
		}
	}
	if batch == nil {
		l.trips--
	}
	return batch
}

func (l *Limiter) send(batch []*request) {
	attempts := batch[0].attempts[:len(batch[0].attempts):len(batch[0].attempts)]
	for _, r := range batch[1:] {
		attempts = append(attempts, r.attempts...)
	}
	ctx, cancel := context.WithDeadline(context.Background(), batch[len(batch)-1].deadline)
	defer cancel()
	results, started := make([]Result, len(attempts)), time.Now()
	l.store.Open(ctx, attempts, results)
	if l.config.OnBatch != nil {
		l.config.OnBatch(len(attempts), time.Since(started))
	}
	for _, r := range batch {
		r.results, results = results[:len(r.attempts)], results[len(r.attempts):]
		close(r.done)
	}
}

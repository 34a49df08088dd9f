package ratestore

import (
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// maxSenders bounds a queue's round trips in flight. With two, the store works on one
	// while the node prepares the next. More would only make batches smaller.
	maxSenders = 2
	// A batch is full at batchSize attempts. It is also the most that one shard adds at a time.
	batchSize = 256
	// smallRequest is the most attempts of a request that gets priority.
	smallRequest = 32
	// Past maxQueued attempts, only shards with less than an equal share may add more, up
	// to twice as many in all.
	maxQueued = 32768
)

// ErrOverloaded is the error of attempts that were not sent because the queue was full.
var ErrOverloaded = errors.New("too many calls are waiting for it")

// A fairQueue holds the requests for one server, and cuts them into batches. It serves
// shards round-robin, so that one with a long backlog delays only itself.
type fairQueue struct {
	mu      sync.Mutex
	byShard map[string]*backlog
	// A shard with a request to send is in one of these lists. It enters priority if it had
	// no backlog and its request is small. Half of each batch is kept for that list.
	priority, regular []*backlog
	// regularFirst is set after a batch that priority filled alone.
	regularFirst bool
	queued       int // attempts that have not been sent yet
	senders      int
}

// A backlog is one shard's requests in a queue.
type backlog struct {
	shard    string
	requests []*request
	queued   int
}

// A chunk is the part of a request that goes in one round trip. A request has at most one
// chunk in flight, which keeps its attempts in order.
type chunk struct {
	*request
	from, to int
}

// add reports whether the caller must start a sender.
func (q *fairQueue) add(r *request) (startSender bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	size := len(r.attempts)
	own := q.byShard[r.shard()]
	if own == nil {
		own = &backlog{shard: r.shard()}
	}
	share := maxQueued / (len(q.byShard) + 1)
	if q.queued+size > 2*maxQueued || (q.queued+size > maxQueued && own.queued+size > share) {
		return false, ErrOverloaded
	}
	if q.byShard == nil {
		q.byShard = map[string]*backlog{}
	}
	q.byShard[own.shard] = own
	q.count(own, size)
	if len(own.requests) == 0 {
		if size <= smallRequest {
			q.priority = append(q.priority, own)
		} else {
			q.regular = append(q.regular, own)
		}
	}
	own.requests = append(own.requests, r)
	if q.senders == maxSenders {
		return false, nil
	}
	q.senders++
	return true, nil
}

func (q *fairQueue) count(own *backlog, change int) {
	q.queued += change
	own.queued += change
	if own.queued == 0 {
		delete(q.byShard, own.shard)
	}
}

// next queues what is left of the requests in a sender's last batch, and returns its next
// batch in the same memory. If that is empty, the sender must stop.
func (q *fairQueue) next(batch []chunk) []chunk {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, sent := range batch {
		if sent.to < len(sent.attempts) {
			own := q.byShard[sent.shard()]
			if len(own.requests) == 0 {
				q.regular = append(q.regular, own)
			}
			own.requests = slices.Insert(own.requests, 0, sent.request)
		}
	}
	clear(batch)
	batch = batch[:0]

	now := time.Now()
	size := 0
	fill := func(list *[]*backlog, until int) {
		for len(*list) > 0 && size < until {
			own := popFront(list)
			var taken int
			batch, taken = q.take(own, batch, now)
			size += taken
			if len(own.requests) > 0 {
				q.regular = append(q.regular, own)
			}
		}
	}
	if q.regularFirst {
		fill(&q.regular, batchSize)
	}
	fill(&q.priority, batchSize/2)
	q.regularFirst = !q.regularFirst && size >= batchSize
	fill(&q.regular, batchSize)
	fill(&q.priority, batchSize)
	if len(batch) == 0 {
		q.senders--
	}
	return batch
}

// take moves up to batchSize of one shard's attempts into batch.
func (q *fairQueue) take(own *backlog, batch []chunk, now time.Time) (_ []chunk, taken int) {
	for len(own.requests) > 0 {
		r := own.requests[0]
		left := len(r.attempts) - r.sent
		size := min(left, batchSize)
		if taken+size > batchSize {
			break
		}
		popFront(&own.requests)
		// A caller that was told "unavailable" must not open an interval later.
		if !now.Before(r.deadline) {
			q.count(own, -left)
			continue
		}
		q.count(own, -size)
		batch = append(batch, chunk{r, r.sent, r.sent + size})
		r.sent += size
		taken += size
	}
	return batch, taken
}

func popFront[T any](list *[]*T) *T {
	first := (*list)[0]
	(*list)[0] = nil // for the garbage collector
	*list = (*list)[1:]
	return first
}

package ratestore

import (
	"errors"
	"sync"
	"time"
)

const (
	maxLanes = 16
	// With two round trips at once, the store works on one while the node
	// prepares the next. More would only make batches smaller.
	tripsPerLane = 2
	// batchSize closes a batch, and is the most that a shard adds in its turn.
	batchSize = 256
	// modestSize is the largest request that counts as asking for little.
	modestSize = 32
	// Past maxQueued attempts, only shards with less than their share may add
	// more, up to twice as many.
	maxQueued = 32768
)

// ErrOverloaded is the cause of attempts that were turned away before they reached the store.
var ErrOverloaded = errors.New("too many calls are waiting for it")

// A lane queues the requests for one server. There is no timer: a lone request
// leaves at once, and those that arrive during its round trip share the next.
// Shards take turns, so that one with a long queue delays only itself.
type lane struct {
	mu      sync.Mutex
	byShard map[string]*backlog
	// Those with a request to send wait for their turn. Half of each batch is kept
	// for newcomers, who had none and ask for little, so they wait behind nobody greedy.
	newcomers, turns []*backlog
	turnsFirst       bool
	queued           int // attempts that have not left yet
	trips            int
}

// A backlog is one shard's requests in a lane.
type backlog struct {
	shard    string
	requests []*request
	queued   int
}

// A piece is the part of a request that goes in one round trip. A request has one
// piece under way at a time, which keeps its attempts in order.
type piece struct {
	*request
	from, to int
}

// add reports whether the caller must start a round trip.
func (l *lane) add(r *request) (start bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	size := len(r.attempts)
	own := l.byShard[r.shard()]
	if own == nil {
		own = &backlog{shard: r.shard()}
	}
	if share := maxQueued / (len(l.byShard) + 1); l.queued+size > 2*maxQueued || (l.queued+size > maxQueued && own.queued+size > share) {
		return false, ErrOverloaded
	}
	if l.byShard == nil {
		l.byShard = map[string]*backlog{}
	}
	l.byShard[own.shard] = own
	l.count(own, size)
	if own.requests = append(own.requests, r); len(own.requests) == 1 && size <= modestSize {
		l.newcomers = append(l.newcomers, own)
	} else if len(own.requests) == 1 {
		l.turns = append(l.turns, own)
	}
	if l.trips == tripsPerLane {
		return false, nil
	}
	l.trips++
	return true, nil
}

func (l *lane) count(own *backlog, change int) {
	l.queued += change
	if own.queued += change; own.queued == 0 {
		delete(l.byShard, own.shard)
	}
}

// next takes back what is left of the requests in the batch before, and returns
// another batch in its place. If that is empty, the caller's trips are over.
func (l *lane) next(batch []piece) []piece {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, sent := range batch {
		if sent.to < len(sent.attempts) {
			own := l.byShard[sent.shard()]
			if own.requests = append([]*request{sent.request}, own.requests...); len(own.requests) == 1 {
				l.turns = append(l.turns, own)
			}
		}
	}
	clear(batch)
	batch = batch[:0]
	size, now := 0, time.Now()
	serve := func(line *[]*backlog, until int) {
		for taken := 0; len(*line) > 0 && size < until; size += taken {
			own := (*line)[0]
			(*line)[0], *line = nil, (*line)[1:]
			if batch, taken = l.take(own, batch, now); len(own.requests) > 0 {
				l.turns = append(l.turns, own)
			}
		}
	}
	// Newcomers alone may fill a batch, but not two in a row.
	if l.turnsFirst {
		serve(&l.turns, batchSize)
	}
	serve(&l.newcomers, batchSize/2)
	l.turnsFirst = !l.turnsFirst && size >= batchSize
	serve(&l.turns, batchSize)
	serve(&l.newcomers, batchSize)
	if len(batch) == 0 {
		l.trips--
	}
	return batch
}

// take is one shard's turn.
func (l *lane) take(own *backlog, batch []piece, now time.Time) (_ []piece, taken int) {
	for len(own.requests) > 0 {
		r := own.requests[0]
		left := len(r.attempts) - r.sent
		size := min(left, batchSize)
		if taken+size > batchSize {
			break
		}
		own.requests[0], own.requests = nil, own.requests[1:]
		// A caller that has heard "unavailable" must not open an interval later.
		if !now.Before(r.deadline) {
			l.count(own, -left)
			continue
		}
		l.count(own, -size)
		batch, r.sent, taken = append(batch, piece{r, r.sent, r.sent + size}), r.sent+size, taken+size
	}
	return batch, taken
}

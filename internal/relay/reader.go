package relay

import (
	"context"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/inbox"
)

// lookEvery is the most that a lost wake-up delays a message.
const lookEvery = 500 * time.Millisecond

// Reader follows one shard's inbox. It is not safe for concurrent use.
type Reader struct {
	// Done is what the shard has acknowledged, and After what it has been given.
	Done, After inbox.Cursor

	relay *Relay
	shard string
	bell  chan struct{}
	timer *time.Ticker
}

// NewReader returns a Reader that misses no wake-up from now on. Close it.
func (r *Relay) NewReader(shard string, done, after inbox.Cursor) *Reader {
	if after.Compare(done) < 0 {
		after = done
	}
	return &Reader{Done: done, After: after, relay: r, shard: shard, bell: r.bells.hang(shard), timer: time.NewTicker(lookEvery)}
}

// Close frees the Reader.
func (rd *Reader) Close() {
	rd.timer.Stop()
	rd.relay.bells.takeDown(rd.shard, rd.bell)
}

// Bell and Timer tell when to call [Reader.Read] again.
func (rd *Reader) Bell() <-chan struct{} { return rd.bell }

// Timer is described with [Reader.Bell].
func (rd *Reader) Timer() <-chan time.Time { return rd.timer.C }

// Read acknowledges, and returns the next deliveries and their size. It does not
// wait. After moves past expired letters too.
func (rd *Reader) Read(ctx context.Context, limit int) (deliveries []*api.Delivery, bytes int, _ error) {
	rd.relay.Attend(ctx, rd.shard)
	rd.relay.unblocking.do(rd.shard, unblockEvery, func() error { return rd.relay.unblock(ctx, rd.shard) })
	letters, more, err := rd.relay.Boxes.Read(ctx, inbox.OfShard(rd.shard), rd.Done, rd.After, limit)
	for _, letter := range letters {
		if e, ok := rd.relay.openLive(letter); ok {
			e.Cursor = letter.Cursor.String()
			deliveries, bytes = append(deliveries, e.Delivery), bytes+len(letter.Body)
		}
		rd.After = letter.Cursor
	}
	if len(letters) > 0 {
		rd.relay.Count("receive", "delivered", len(deliveries))
	}
	if more && limit > 0 {
		ring(rd.bell)
	}
	return deliveries, bytes, err
}

// Ring wakes this node's readers of those shards.
func (r *Relay) Ring(shards []string) {
	r.bells.mu.Lock()
	defer r.bells.mu.Unlock()
	for _, shard := range shards {
		for bell := range r.bells.byShard[shard] {
			ring(bell)
		}
	}
}

func ring(bell chan struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

// bells has one for each Reader, so the doors' limits bound it.
type bells struct {
	mu      sync.Mutex
	byShard map[string]map[chan struct{}]bool
}

func (b *bells) hang(shard string) chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byShard == nil {
		b.byShard = map[string]map[chan struct{}]bool{}
	}
	if b.byShard[shard] == nil {
		b.byShard[shard] = map[chan struct{}]bool{}
	}
	bell := make(chan struct{}, 1)
	b.byShard[shard][bell] = true
	return bell
}

func (b *bells) takeDown(shard string, bell chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.byShard[shard], bell); len(b.byShard[shard]) == 0 {
		delete(b.byShard, shard)
	}
}

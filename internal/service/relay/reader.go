package relay

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/wakeup"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

// pollEvery is the most that a lost wake-up delays a message.
const pollEvery = 500 * time.Millisecond

// Reader follows one shard's inbox. It is not safe for concurrent use.
type Reader struct {
	// Done is what the shard has acknowledged, and After what it has been given.
	Done, After inbox.Cursor

	relay  *Relay
	shard  string
	waiter *wakeup.Waiter
	timer  *time.Ticker
}

// NewReader returns a Reader that misses no wake-up from now on. Close it.
func (r *Relay) NewReader(shard string, done, after inbox.Cursor) *Reader {
	if after.Compare(done) < 0 {
		after = done
	}
	return &Reader{Done: done, After: after, relay: r, shard: shard, waiter: r.readers.Add(shard), timer: time.NewTicker(pollEvery)}
}

// Close frees the Reader.
func (rd *Reader) Close() {
	rd.timer.Stop()
	rd.waiter.Close()
}

// Woken receives when the inbox may have new messages. Call [Reader.Read] then.
func (rd *Reader) Woken() <-chan struct{} { return rd.waiter.Woken() }

// Poll ticks when it is time to read again, in case a wake-up was lost.
func (rd *Reader) Poll() <-chan time.Time { return rd.timer.C }

// Read acknowledges, and returns the next deliveries and their size. It does not
// wait. After moves past expired messages too.
func (rd *Reader) Read(ctx context.Context, limit int) (deliveries []*api.Delivery, bytes int, _ error) {
	rd.relay.MarkPresent(ctx, rd.shard)
	rd.relay.unblocking.do(rd.shard, unblockEvery, func() error { return rd.relay.unblock(ctx, rd.shard) })
	messages, more, err := rd.relay.Inboxes.Read(ctx, inbox.OfShard(rd.shard), rd.Done, rd.After, limit)
	for _, message := range messages {
		if e, ok := rd.relay.decodeLive(message); ok {
			e.Cursor = message.Cursor.String()
			deliveries = append(deliveries, e.Delivery)
			bytes += len(message.Body)
		}
		rd.After = message.Cursor
	}
	if len(messages) > 0 {
		rd.relay.Count("receive", "delivered", len(deliveries))
	}
	if more && limit > 0 {
		rd.waiter.Wake()
	}
	return deliveries, bytes, err
}

// WakeReaders wakes this node's readers of those shards.
func (r *Relay) WakeReaders(shards []string) {
	r.readers.Wake(shards)
}

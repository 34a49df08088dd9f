package relay

import (
	"context"
	"errors"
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

	relay          *Relay
	shard          string
	waiter, poller *wakeup.Waiter
}

// NewReader returns a Reader that misses no wake-up from now on. Close it.
func (r *Relay) NewReader(shard string, done, after inbox.Cursor) *Reader {
	if after.Compare(done) < 0 {
		after = done
	}
	return &Reader{Done: done, After: after, relay: r, shard: shard, waiter: r.readers.Add(shard), poller: r.pollers.Add(shard)}
}

// Close frees the Reader.
func (rd *Reader) Close() {
	rd.poller.Close()
	rd.waiter.Close()
}

// Woken receives when the inbox may have new messages. Call [Reader.Read] then.
func (rd *Reader) Woken() <-chan struct{} { return rd.waiter.Woken() }

// Poll receives twice a second while the inbox is not empty. A read then makes up for a lost
// wake-up, and takes [Reader.Done] to the store.
func (rd *Reader) Poll() <-chan struct{} { return rd.poller.Woken() }

// Read acknowledges, and returns the next deliveries and their size. It does not
// wait. After moves past expired messages too.
func (rd *Reader) Read(ctx context.Context, limit int) (deliveries []*api.Delivery, bytes int, _ error) {
	rd.relay.MarkPresent(ctx, rd.shard)
	box := inbox.OfShard(rd.shard)
	page, err := rd.relay.Inboxes.Read(ctx, box, rd.Done, rd.After, limit)
	if page.Awaited {
		rd.unblock(ctx)
	}
	caughtUp := rd.Done == rd.After
	dropped := drops{}
	for _, message := range page.Messages {
		if e, ok := dropped.decode(message); ok && e.dropRescued() {
			e.Cursor = message.Cursor.String()
			deliveries = append(deliveries, e.Delivery)
			bytes += len(message.Body)
		}
		rd.After = message.Cursor
	}
	if caughtUp && len(deliveries) == 0 {
		// Left in the inbox for the rest of a long poll, they would be counted as expired again.
		rd.Done = rd.After
	}
	if len(page.Messages) > 0 {
		rd.relay.Count("receive", "delivered", len(deliveries))
		rd.relay.countSkipped(dropped)
	}
	if page.More && limit > 0 {
		rd.waiter.Wake()
	}
	return deliveries, bytes, err
}

// unblock does not fail the read, since reading is what frees the room that it needs.
func (rd *Reader) unblock(ctx context.Context) {
	r := rd.relay
	err := r.unblocking.do(rd.shard, unblockEvery, func() error { return r.unblock(ctx, rd.shard) })
	if err != nil && ctx.Err() == nil {
		r.OnError(err)
	}
}

// Poll asks the store about the inboxes of all this node's readers at once, so that an idle
// reader needs no request of its own. It also keeps their shards present.
func (r *Relay) Poll(ctx context.Context) error {
	shards := r.pollers.Names()
	if len(shards) == 0 {
		return nil
	}
	boxes := make([]inbox.Box, 0, 2*len(shards))
	for _, shard := range shards {
		boxes = append(boxes, inbox.OfShard(shard), inbox.WaitingFor(shard))
	}
	occupied, err := r.Inboxes.Occupied(ctx, boxes)
	var toRead []string
	for i, shard := range shards {
		// After an error, each reader finds out whether its own part of the store works.
		if err != nil || occupied[2*i] || occupied[2*i+1] {
			toRead = append(toRead, shard)
		}
	}
	r.pollers.Wake(toRead)
	// Marking them one poll early keeps each new long poll from having to.
	unmarked := r.presence.dueWithin(pollEvery, shards)
	markErr := r.Inboxes.MarkPresent(ctx, unmarked...)
	if markErr == nil {
		r.presence.succeeded(r.markEvery(), unmarked...)
	}
	return errors.Join(err, markErr)
}

// WakeReaders wakes this node's readers of those shards.
func (r *Relay) WakeReaders(shards []string) {
	r.readers.Wake(shards)
}

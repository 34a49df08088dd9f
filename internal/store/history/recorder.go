package history

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/internal/shared/tally"
)

const (
	writeEvery = time.Second
	// These bound what one write costs the store, whatever the load.
	playersPerWrite, eventsPerWrite = 1024, 512
	// maxEvents has room for all players of a large cluster connecting at once.
	maxEvents = 32768
	// After a write of more updates than this, a reader does not ask for one early.
	maxLightWrite = 64
)

// Hooks connect a [Recorder] to its node. All are required.
type Hooks struct {
	Node string
	// Defined keeps ids without a definition from having counts of their own.
	Defined func(rpcID int32) bool
	// Abuse is called on one node of the cluster, by [Recorder.Run].
	Abuse func(context.Context, Abuse)
	// Dropped counts refusals and events that will be in no player's history.
	// cause is nil if there was no room, or else the store's error.
	Dropped func(count int64, cause error)
}

// Recorder records what one node decides. It is safe for concurrent use, and
// never makes a caller wait for the store.
type Recorder struct {
	// Tally is nil if both the history and abuse events are turned off.
	*tally.Tally
	store *Store
	hooks Hooks

	writer  string
	batches int64
	flushes chan chan struct{}
	busy    atomic.Bool

	// droppedElsewhere is what client libraries had no room for.
	droppedElsewhere atomic.Int64

	mu     sync.Mutex
	events []event
}

// NewRecorder returns a Recorder that needs [Recorder.Run].
func NewRecorder(store *Store, hooks Hooks) *Recorder {
	r := &Recorder{store: store, hooks: hooks, writer: rand.Text()[:12], flushes: make(chan chan struct{})}
	if store.Retention() > 0 || store.config.AbuseLimit > 0 {
		r.Tally = tally.New(playersPerWrite)
	}
	return r
}

// DroppedElsewhere counts refusals that were reported without their players.
func (r *Recorder) DroppedElsewhere(count int64) { r.droppedElsewhere.Add(count) }

// Run writes until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	ticker := time.NewTicker(writeEvery)
	defer ticker.Stop()
	for r.Tally != nil {
		select {
		case <-ticker.C:
			r.store.backend.maintain()
			r.write(ctx)
		case done := <-r.flushes:
			r.write(ctx)
			close(done)
		case <-ctx.Done():
			return
		}
	}
}

// Flush writes everything that is waiting, for a node that stops. It gives up after the
// store's timeout.
func (r *Recorder) Flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.store.config.Timeout)
	defer cancel()
	r.writeNow(ctx)
	for ctx.Err() == nil && r.hasEvents() {
		r.writeNow(ctx)
	}
}

// FlushIfIdle writes early, so that a reader finds what this node has just decided. Under load
// it does nothing, so that readers cannot add to the cost.
func (r *Recorder) FlushIfIdle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, r.store.config.Timeout)
	defer cancel()
	if !r.busy.Load() {
		r.writeNow(ctx)
	}
}

// writeNow has [Recorder.Run] write ahead of time, and waits for that.
func (r *Recorder) writeNow(ctx context.Context) {
	if r.Tally == nil {
		return
	}
	done := make(chan struct{})
	select {
	case r.flushes <- done:
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (r *Recorder) write(ctx context.Context) {
	summary := r.Drain()
	events := r.takeEvents()
	summary.Dropped += r.droppedElsewhere.Swap(0)
	if summary.Dropped > 0 {
		r.hooks.Dropped(summary.Dropped, nil)
	}
	r.batches++
	b := newBuilder(r.writer, r.batches, r.hooks)
	if r.store.Retention() > 0 {
		b.addEvents(events)
		b.addVerdicts(summary)
	}
	b.addBlame(summary.Players)
	r.busy.Store(len(b.byKey) > maxLightWrite)
	offences, err := r.store.backend.write(ctx, b.finish())
	if err != nil && ctx.Err() == nil {
		r.busy.Store(true)
		r.hooks.Dropped(b.weight, err)
	}
	if len(offences) > 0 {
		r.raise(ctx, offences, summary.Players)
	}
}

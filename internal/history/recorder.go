package history

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/tally"
)

const (
	writeEvery = time.Second
	// These bound what one write costs the store, whatever the load.
	playersPerWrite, eventsPerWrite = 1024, 512
	// maxEvents takes the players of a large cluster connecting all at once.
	maxEvents = 32768
	// After a write of more updates than this, a reader does not ask for one early.
	lightWrite = 64
)

// The kinds of [api.Activity] that are not events on the bus.
const (
	KindRefusal = "refusal"
	KindShadow  = "shadow"
	KindConnect = "connect"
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

// Recorder takes down what one node decides. It is safe for concurrent use, and
// never makes a caller wait for the store.
type Recorder struct {
	// Tally is nil if the history is turned off.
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

type event struct {
	Entry
	// move puts it among the moves of its identity.
	move    bool
	aliases []string
}

// NewRecorder returns a Recorder that needs [Recorder.Run].
func NewRecorder(store *Store, hooks Hooks) *Recorder {
	r := &Recorder{store: store, hooks: hooks, writer: rand.Text()[:12], flushes: make(chan chan struct{})}
	if store.Retention() > 0 {
		r.Tally = tally.New(playersPerWrite)
	}
	return r
}

// Event adds activity to the feed, and takes it over.
func (r *Recorder) Event(activity *api.Activity) {
	r.queue(event{Entry: Entry{Activity: activity}})
}

// Move is [Recorder.Event] for a connect, a move or a disconnect, which also goes
// into the player's history.
func (r *Recorder) Move(activity *api.Activity, aliases ...string) {
	r.queue(event{Entry{Activity: activity}, true, aliases})
}

// Alias notes aliases of a player who has not moved.
func (r *Recorder) Alias(identity string, aliases ...string) {
	if len(aliases) > 0 {
		r.queue(event{Entry: Entry{Activity: &api.Activity{Identity: identity}}, aliases: aliases})
	}
}

// DroppedElsewhere counts refusals that were reported without their players.
func (r *Recorder) DroppedElsewhere(count int64) { r.droppedElsewhere.Add(count) }

func (r *Recorder) queue(next event) {
	if r.Tally == nil {
		return
	}
	next.At, next.Activity.Node = time.Now(), r.hooks.Node
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) == maxEvents {
		r.hooks.Dropped(1, nil)
		return
	}
	r.events = append(r.events, next)
}

func (r *Recorder) takeEvents() []event {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := slices.Clone(r.events[:min(len(r.events), eventsPerWrite)])
	if r.events = slices.Delete(r.events, 0, len(taken)); len(r.events) == 0 {
		r.events = nil
	}
	return taken
}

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

// Flush has the next write happen now, and waits for it, but no longer than for a read.
func (r *Recorder) Flush(ctx context.Context) {
	if r.Tally == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, r.store.config.Timeout)
	defer cancel()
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

// Settle is [Recorder.Flush] for a reader, who should find what this node has just
// decided. Under load it does nothing, so that readers cannot raise the cost.
func (r *Recorder) Settle(ctx context.Context) {
	if !r.busy.Load() {
		r.Flush(ctx)
	}
}

func (r *Recorder) write(ctx context.Context) {
	summary, events := r.Drain(), r.takeEvents()
	if summary.Dropped += r.droppedElsewhere.Swap(0); summary.Dropped > 0 {
		r.hooks.Dropped(summary.Dropped, nil)
	}
	r.batches++
	b := newBuilder(r.writer, r.batches, r.hooks)
	b.addEvents(events)
	b.addVerdicts(summary)
	r.busy.Store(len(b.byKey) > lightWrite)
	offences, err := r.store.backend.write(ctx, b.finish())
	if err != nil && ctx.Err() == nil {
		r.busy.Store(true)
		r.hooks.Dropped(b.weight, err)
	}
	if len(offences) > 0 {
		r.raise(ctx, offences, summary.Players)
	}
}

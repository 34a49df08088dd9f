package history

import (
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

// The kinds of [api.Activity] that are not events on the bus.
const (
	KindRefusal = "refusal"
	KindShadow  = "shadow"
	KindConnect = "connect"

	KindMissedHandover = "missed_handover"
)

type event struct {
	Entry
	// move puts it among the moves of its identity.
	move    bool
	aliases []string
}

// Event adds activity to the feed. The caller must not use it afterwards.
func (r *Recorder) Event(activity *api.Activity) {
	r.queue(event{Entry: Entry{Activity: activity}})
}

// Move is [Recorder.Event] for a connect, a move or a disconnect, which also goes
// into the player's history.
func (r *Recorder) Move(activity *api.Activity, aliases ...string) {
	r.queue(event{Entry{Activity: activity}, true, aliases})
}

// Alias records aliases of a player who has not moved.
func (r *Recorder) Alias(identity string, aliases ...string) {
	if len(aliases) > 0 {
		r.queue(event{Entry: Entry{Activity: &api.Activity{Identity: identity}}, aliases: aliases})
	}
}

func (r *Recorder) queue(next event) {
	if r.store.Retention() == 0 {
		return
	}
	next.At = time.Now()
	next.Activity.Node = r.hooks.Node
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.events) == maxEvents {
		r.hooks.Dropped(1, nil)
		return
	}
	r.events = append(r.events, next)
}

func (r *Recorder) hasEvents() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.events) > 0
}

func (r *Recorder) takeEvents() []event {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := slices.Clone(r.events[:min(len(r.events), eventsPerWrite)])
	r.events = slices.Delete(r.events, 0, len(taken))
	if len(r.events) == 0 {
		r.events = nil
	}
	return taken
}

package events

import (
	"context"
	"sync"

	"github.com/shardwarden/shardwarden/api"
)

const (
	maxWatchers = 4096
	// The stream of a watcher that falls this far behind is ended, so that it knows of the gap.
	watcherBacklog = 1024
)

// WatchEvents calls started once the watcher is subscribed, and then sends events
// until ctx ends, the node drains, or it knows that the watcher has missed some.
func (h *Hub) WatchEvents(ctx context.Context, started func() error, send func(*api.WatchEventsResponse) error) error {
	if err := h.config.Lifecycle.Ready(); err != nil {
		return err
	}
	events := h.watchers.add()
	if events == nil {
		return api.Errorf(api.CodeUnavailable, "this node has %d event streams, which is the limit", maxWatchers)
	}
	defer h.watchers.remove(events)
	if !h.config.Bus.Connected() {
		return api.Errorf(api.CodeUnavailable, "node %s is not connected to NATS", h.config.Node)
	}
	err := started()
	for err == nil {
		select {
		case event, open := <-events:
			if !open {
				return api.Errorf(api.CodeUnavailable, "events were lost: this stream fell %d behind, or the node lost NATS", watcherBacklog)
			}
			err = send(event)
		case <-h.config.Lifecycle.Draining():
			err = h.config.Lifecycle.Ready()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

type eventQueue chan *api.WatchEventsResponse

type watchers struct {
	mu     sync.Mutex
	queues map[eventQueue]struct{}
}

// add returns nil if there are too many.
func (w *watchers) add() eventQueue {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queues) >= maxWatchers {
		return nil
	}
	if w.queues == nil {
		w.queues = map[eventQueue]struct{}{}
	}
	queue := make(eventQueue, watcherBacklog)
	w.queues[queue] = struct{}{}
	return queue
}

func (w *watchers) remove(queue eventQueue) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.queues, queue)
}

// closeAll ends every stream, so that each watcher knows that it has missed events.
func (w *watchers) closeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for queue := range w.queues {
		close(queue)
	}
	clear(w.queues)
}

func (w *watchers) send(event *api.WatchEventsResponse) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for queue := range w.queues {
		select {
		case queue <- event:
		default:
			close(queue)
			delete(w.queues, queue)
		}
	}
}

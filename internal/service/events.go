package service

import (
	"context"
	"sync"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
)

const (
	maxWatchers = 4096
	// A watcher that falls this far behind is cut off, so it knows of the gap.
	watcherBacklog = 1024
)

// announce follows a change to the store. This node forgets its floods at once;
// the others do when they hear the event.
func (s *Service) announce(event bus.Event) {
	event.Node = s.Cluster.ID()
	s.forgetFloods(event)
	s.recordEvent(&event)
	direction := "sent"
	if err := s.Bus.Publish(event); err != nil {
		direction = "failed"
	}
	s.Metrics.Events.WithLabelValues(string(event.Kind), direction).Inc()
}

func (s *Service) forgetFloods(event bus.Event) {
	switch event.Kind {
	case bus.Abuse: // changes no interval
	case bus.MissionFinish:
		s.limiter.ForgetAll()
	default:
		s.limiter.Forget(event.Identity)
	}
}

func (s *Service) hear(event bus.Event) {
	switch event.Kind {
	case bus.Disconnect, bus.Move, bus.MissionFinish, bus.Clear, bus.Abuse:
	default:
		return
	}
	s.forgetFloods(event)
	s.Metrics.Events.WithLabelValues(string(event.Kind), "received").Inc()
	s.watchers.send(&api.WatchEventsResponse{
		Kind: string(event.Kind), Node: event.Node, Shard: event.Shard, Identity: event.Identity,
		Connection: event.Connection, Mission: event.Mission, Transfer: event.Transfer, FreshClient: event.FreshClient,
		FromShard: event.FromShard, All: event.All, Cleared: event.Cleared, Cause: event.Cause,
		Refusals: event.Refusals, Reason: event.Reason, RpcId: event.RPCID,
	})
}

// WatchEvents calls started once the watcher is subscribed, and then sends events
// until ctx ends, the node drains, or it knows that the watcher has missed some.
func (s *Service) WatchEvents(ctx context.Context, started func() error, send func(*api.WatchEventsResponse) error) error {
	if err := s.Ready(); err != nil {
		return err
	}
	events := s.watchers.add()
	if events == nil {
		return api.Errorf(api.CodeUnavailable, "this node has %d event streams, which is the limit", maxWatchers)
	}
	defer s.watchers.remove(events)
	if !s.Bus.Connected() {
		return api.Errorf(api.CodeUnavailable, "node %s is not connected to NATS", s.Cluster.ID())
	}
	err := started()
	for err == nil {
		select {
		case event, open := <-events:
			if !open {
				return api.Errorf(api.CodeUnavailable, "events were lost: this stream fell %d behind, or the node lost NATS", watcherBacklog)
			}
			err = send(event)
		case <-s.draining:
			err = s.Ready()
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

func (w *watchers) cutOff() {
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

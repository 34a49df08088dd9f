package client

import (
	"context"
	"iter"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// EventKind says what an [Event] reports. More may be added.
type EventKind string

// The kinds of event.
const (
	EventDisconnect    EventKind = "disconnect"
	EventMove          EventKind = "move"
	EventMissionFinish EventKind = "mission_finish"
	// EventClear says that an operator has lifted intervals or marks of a player.
	EventClear EventKind = "clear"
	// EventAbuse says that a player has passed the nodes' --abuse-limit.
	EventAbuse EventKind = "abuse"
)

// Event is something that the cluster has carried out, for any shard.
type Event struct {
	Kind EventKind
	// Node carried it out.
	Node string
	// Shard is the one that was left, moved to or finished, or that has the abuser.
	Shard   string
	Mission string
	// Stay is the player that it is about.
	Stay Stay

	// Transfer marks a disconnect on the way to another shard.
	Transfer bool

	// FromShard and FreshClient describe a move.
	FromShard   string
	FreshClient bool

	// All, Cleared and Cause (request, new_mission or timeout) describe a mission finish.
	All     bool
	Cleared int
	Cause   string

	// Refusals counts an abuser's last minute. Most of the latest had Reason and RPCID.
	Refusals int
	Reason   registry.Reason
	RPCID    int32
}

// Events subscribes to the events of the whole cluster, from now until ctx ends
// or the client closes. Range over the sequence once.
//
// An event can be lost, and a retried request can repeat one. An error in the
// sequence reports a loss that is known; the sequence then goes on.
func (c *Client) Events(ctx context.Context) (iter.Seq2[Event, error], error) {
	ctx, cancel := context.WithCancel(ctx)
	release := context.AfterFunc(c.life, cancel)
	context.AfterFunc(ctx, func() { release() })
	stream, err := c.subscribe(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	return func(yield func(Event, error) bool) {
		defer cancel()
		for ; ; stream, err = c.subscribe(ctx) {
			for err == nil {
				var wire *api.WatchEventsResponse
				if wire, err = stream.Recv(); err == nil && !yield(toEvent(wire), nil) {
					return
				}
			}
			if ctx.Err() != nil || c.life.Err() != nil || !yield(Event{}, api.AsError(err)) || !pause(ctx, maxPause) {
				return
			}
		}
	}, nil
}

// subscribe returns a stream that lasts as long as life, once the node has said
// that it will miss no later event.
func (c *Client) subscribe(life context.Context) (api.Shardwarden_WatchEventsClient, error) {
	return retry(life, c, c.config.NodeTimeout, func(attempt context.Context, node *link) (api.Shardwarden_WatchEventsClient, error) {
		ctx, cancel := context.WithCancel(life)
		keep := context.AfterFunc(attempt, cancel)
		stream, err := node.WatchEvents(ctx, &api.WatchEventsRequest{})
		if err != nil {
			return nil, err
		}
		if header, _ := stream.Header(); header == nil { // Recv gives the cause
			_, err = stream.Recv()
			return nil, api.AsError(err)
		}
		keep()
		// The stream's own context ends with it, however it ends.
		context.AfterFunc(stream.Context(), cancel)
		return stream, nil
	})
}

func toEvent(wire *api.WatchEventsResponse) Event {
	return Event{
		Kind: EventKind(wire.GetKind()), Node: wire.GetNode(), Shard: wire.GetShard(), Mission: wire.GetMission(),
		Stay: Stay{wire.GetIdentity(), wire.GetConnection()}, Transfer: wire.GetTransfer(),
		FromShard: wire.GetFromShard(), FreshClient: wire.GetFreshClient(),
		All: wire.GetAll(), Cleared: int(wire.GetCleared()), Cause: wire.GetCause(),
		Refusals: int(wire.GetRefusals()), Reason: registry.Reason(wire.GetReason()), RPCID: wire.GetRpcId(),
	}
}

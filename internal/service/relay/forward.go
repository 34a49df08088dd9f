package relay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

const (
	// maxRounds is enough for a full box. Whoever adds more meanwhile forwards that.
	maxRounds = 32

	unblockEvery  = time.Second
	unblockAtOnce = 64
)

// A forwardPlan is the pinned decision about the messages at the start of a box.
type forwardPlan struct {
	route
	Messages int `json:"n"`
}

// progress says how far a forward got.
type progress int

const (
	emptied progress = iota
	// waiting means that the player has not connected, and blocked that their shard's inbox is full.
	waiting
	blocked
)

// ForwardHeld forwards what was held for a player who has connected.
func (r *Relay) ForwardHeld(ctx context.Context, identity string) error {
	_, err := r.forward(ctx, identity, true)
	return err
}

// HasHeldMessages reports for each player whether [Relay.ForwardHeld] may have anything to forward.
func (r *Relay) HasHeldMessages(ctx context.Context, identities []string) ([]bool, error) {
	boxes := make([]inbox.Box, len(identities))
	for i, identity := range identities {
		boxes[i] = inbox.OfPlayer(identity)
	}
	return r.Inboxes.Occupied(ctx, boxes)
}

// forward moves a player's held messages to their holder's inbox. Any number of nodes
// may do so at once.
//
// A hand-back can arrive before the same shard's disconnect. That stay does not get the
// message again, unless confirmed says that the shard has connected the player since.
func (r *Relay) forward(ctx context.Context, identity string, confirmed bool) (progress, error) {
	box := inbox.OfPlayer(identity)
	var done, first inbox.Cursor
	attempt := 0
	for round := 0; ; round++ {
		messages, _, err := r.Inboxes.Read(ctx, box, done, inbox.Cursor{}, 2*sending.MaxList)
		if err != nil || len(messages) == 0 {
			return emptied, err
		}
		locations, err := r.Players.Locate(ctx, identity)
		if err != nil {
			return waiting, err
		}
		at := locations[0]
		if round == maxRounds || at.Holder == "" || at.InTransit || (!confirmed && slices.ContainsFunc(messages, handedBackBy(at))) {
			return waiting, nil
		}
		if messages[0].Cursor != first {
			first = messages[0].Cursor
			attempt = 0
		}
		name := fmt.Sprintf("f%s.%d:%s", first, attempt, identity)
		current := route{Shard: at.Holder, Stay: at.Since}
		decided, err := pin(ctx, r.Inboxes, name, &forwardPlan{current, len(messages)})
		if err != nil {
			return waiting, err
		}
		if decided.Messages > len(messages) {
			continue // another node read later, and saw more
		}
		messages = messages[:decided.Messages]
		taken, err := r.postByRoute(ctx, name, messages, decided.route, current)
		if err != nil {
			return waiting, err
		}
		switch taken {
		case inbox.NoRoom:
			return blocked, r.waitForRoom(ctx, name, identity, current.Shard, messages)
		case 0:
			attempt++
		default:
			done = messages[len(messages)-1].Cursor
		}
	}
}

func handedBackBy(at connstate.Location) func(inbox.Message) bool {
	return func(message inbox.Message) bool {
		e, _ := decodeEnvelope(message.Body) // postByRoute drops a damaged one
		return message.TTL > 0 && len(e.stays) == 1 && sameStay(e.stays[0], at.Since)
	}
}

// postByRoute posts messages by their pinned route. It returns 0 if they have not gone that
// way and never will. If the player has moved since the pin, it posts an empty batch, which
// only finds out whether they did.
func (r *Relay) postByRoute(ctx context.Context, name string, messages []inbox.Message, pinned, current route) (taken int, _ error) {
	batch := inbox.Batch{Box: inbox.OfShard(pinned.Shard), Name: name, UseReserve: pinned == current}
	if pinned == current {
		for _, message := range messages {
			if e, ok := r.decodeLive(message); ok {
				e.stays = []time.Duration{pinned.Stay}
				batch.Messages = append(batch.Messages, inbox.Message{Body: e.encode(), TTL: message.TTL})
			}
		}
		if len(batch.Messages) == 0 {
			return len(messages), nil
		}
	}
	counts, err := r.post(ctx, batch)
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// waitForRoom lists the player as waiting for a shard's inbox. That shard's reader frees
// room, and then calls unblock.
func (r *Relay) waitForRoom(ctx context.Context, name, identity, shard string, messages []inbox.Message) error {
	waiter := inbox.Message{Body: []byte(identity)}
	for _, message := range messages {
		waiter.TTL = max(waiter.TTL, message.TTL)
	}
	_, err := r.Inboxes.Post(ctx, inbox.Batch{Box: inbox.WaitingFor(shard), Name: name, Messages: []inbox.Message{waiter}})
	return err
}

// unblock forwards again for the players who wait for room in a shard's inbox.
func (r *Relay) unblock(ctx context.Context, shard string) error {
	box := inbox.WaitingFor(shard)
	var done inbox.Cursor
	waiters, _, err := r.Inboxes.Read(ctx, box, done, done, unblockAtOnce)
	for _, waiter := range waiters {
		var got progress
		got, err = r.forward(ctx, string(waiter.Body), true)
		if err != nil || got == blocked {
			break
		}
		done = waiter.Cursor
	}
	if done != (inbox.Cursor{}) {
		_, _, err = r.Inboxes.Read(ctx, box, done, done, 0)
	}
	return err
}

// decodeLive counts and skips a message that has expired or is damaged, so that it does not
// block its box.
func (r *Relay) decodeLive(message inbox.Message) (envelope, bool) {
	if message.TTL == 0 {
		r.Count("receive", OutcomeExpired, 1)
		return envelope{}, false
	}
	e, err := decodeEnvelope(message.Body)
	if err != nil {
		r.Count("receive", "damaged", 1)
	}
	return e, err == nil
}

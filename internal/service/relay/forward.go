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
	// maxRounds is enough for a full box. What others add meanwhile, they forward.
	maxRounds = 32

	unblockEvery, unblockAtOnce = time.Second, 64
)

// A forwarding is the pinned decision about the messages at the start of a box.
type forwarding struct {
	route
	Messages int `json:"n"`
}

// progress says how far a forward got.
type progress int

const (
	emptied progress = iota
	// waiting is for the player, and blocked for room in their shard's inbox.
	waiting
	blocked
)

// Landed sends on what was held for a player who has connected.
func (r *Relay) Landed(ctx context.Context, identity string) error {
	_, err := r.forward(ctx, identity, true)
	return err
}

// HasHeld reports for each player whether [Relay.Landed] may have anything to send on.
func (r *Relay) HasHeld(ctx context.Context, identities []string) ([]bool, error) {
	boxes := make([]inbox.Box, len(identities))
	for i, identity := range identities {
		boxes[i] = inbox.OfPlayer(identity)
	}
	return r.Boxes.Occupied(ctx, boxes)
}

// forward moves a player's held messages to their holder's inbox. Any number of nodes
// may do so at once.
//
// A shard that hands a message back may be quicker than its own disconnect. That stay
// does not get the message again, unless the shard has confirmed it with a connect.
func (r *Relay) forward(ctx context.Context, identity string, confirmed bool) (progress, error) {
	box, done, attempt := inbox.OfPlayer(identity), inbox.Cursor{}, 0
	var first inbox.Cursor
	for round := 0; ; round++ {
		messages, _, err := r.Boxes.Read(ctx, box, done, inbox.Cursor{}, 2*sending.MaxList)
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
			first, attempt = messages[0].Cursor, 0
		}
		name, current := fmt.Sprintf("f%s.%d:%s", first, attempt, identity), route{Shard: at.Holder, Stay: at.Since}
		decided, err := pin(ctx, r.Boxes, name, &forwarding{current, len(messages)})
		if err != nil {
			return waiting, err
		}
		if decided.Messages > len(messages) {
			continue // another node read later, and saw more
		}
		messages = messages[:decided.Messages]
		switch taken, err := r.postOn(ctx, name, messages, decided.route, current); {
		case err != nil:
			return waiting, err
		case taken == inbox.NoRoom:
			return blocked, r.awaitRoom(ctx, name, identity, current.Shard, messages)
		case taken == 0:
			attempt++
		default:
			done = messages[len(messages)-1].Cursor
		}
	}
}

func handedBackBy(at connstate.Location) func(inbox.Message) bool {
	return func(message inbox.Message) bool {
		e, _ := open(message.Body) // postOn drops a damaged one
		return message.TTL > 0 && len(e.stays) == 1 && sameStay(e.stays[0], at.Since)
	}
}

// postOn returns 0 if the messages have not gone by the pinned route and never will.
// If the player has moved on since the pin, it only finds out which.
func (r *Relay) postOn(ctx context.Context, name string, messages []inbox.Message, pinned, current route) (taken int, _ error) {
	batch := inbox.Batch{Box: inbox.OfShard(pinned.Shard), Name: name, UseReserve: pinned == current}
	if pinned == current {
		for _, message := range messages {
			if e, ok := r.openLive(message); ok {
				e.stays = []time.Duration{pinned.Stay}
				batch.Messages = append(batch.Messages, inbox.Message{Body: e.seal(), TTL: message.TTL})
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

// awaitRoom leaves word for the shard's reader, which makes the room.
func (r *Relay) awaitRoom(ctx context.Context, name, identity, shard string, messages []inbox.Message) error {
	word := inbox.Message{Body: []byte(identity)}
	for _, message := range messages {
		word.TTL = max(word.TTL, message.TTL)
	}
	_, err := r.Boxes.Post(ctx, inbox.Batch{Box: inbox.WaitingFor(shard), Name: name, Messages: []inbox.Message{word}})
	return err
}

// unblock forwards again for the players who wait for room in a shard's inbox.
func (r *Relay) unblock(ctx context.Context, shard string) error {
	box, done := inbox.WaitingFor(shard), inbox.Cursor{}
	words, _, err := r.Boxes.Read(ctx, box, done, done, unblockAtOnce)
	for _, word := range words {
		var got progress
		if got, err = r.forward(ctx, string(word.Body), true); err != nil || got == blocked {
			break
		}
		done = word.Cursor
	}
	if done != (inbox.Cursor{}) {
		_, _, err = r.Boxes.Read(ctx, box, done, done, 0)
	}
	return err
}

// openLive counts what it leaves out. A damaged message must not block its box.
func (r *Relay) openLive(message inbox.Message) (envelope, bool) {
	if message.TTL == 0 {
		r.Count("receive", Expired, 1)
		return envelope{}, false
	}
	e, err := open(message.Body)
	if err != nil {
		r.Count("receive", "damaged", 1)
	}
	return e, err == nil
}

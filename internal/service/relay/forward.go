package relay

import (
	"context"
	"errors"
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
	// Last is the cursor of the last of them. Nodes of format 1 store only how many they are,
	// which changes when one in between expires.
	Last     string `json:"l,omitempty"`
	Messages int    `json:"n"`
}

// covered returns the messages that the plan is about. complete is false if it may be about more.
func (p *forwardPlan) covered(messages []inbox.Message) (_ []inbox.Message, complete bool) {
	last, err := inbox.ParseCursor(p.Last)
	if p.Last == "" || err != nil {
		return messages[:min(p.Messages, len(messages))], p.Messages <= len(messages)
	}
	count, found := slices.BinarySearchFunc(messages, last, compareCursor)
	if found {
		return messages[:count+1], true
	}
	return messages[:count], count < len(messages)
}

func compareCursor(message inbox.Message, cursor inbox.Cursor) int {
	return message.Cursor.Compare(cursor)
}

// progress says how far a forward got.
type progress int

const (
	// emptied means that nothing is left but what the present stay has handed back.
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
// message again, unless confirmed says that the shard has connected the player since. Later
// messages overtake it, because that disconnect may never come.
func (r *Relay) forward(ctx context.Context, identity string, confirmed bool) (progress, error) {
	box := inbox.OfPlayer(identity)
	// All up to done has been forwarded. All up to passed has too, or must stay.
	var done, passed, first inbox.Cursor
	var lastPinned string
	attempt := 0
	for round := 0; ; round++ {
		page, err := r.Inboxes.Read(ctx, box, done, passed, 2*sending.MaxList)
		messages := page.Messages
		if err != nil || len(messages) == 0 {
			return emptied, err
		}
		locations, err := r.Players.Locate(ctx, identity)
		if err != nil {
			return waiting, err
		}
		at := locations[0]
		if round == maxRounds || at.Holder == "" || at.InTransit {
			return waiting, nil
		}
		overtaking := !confirmed && (passed != inbox.Cursor{} || slices.ContainsFunc(messages, handedBackBy(at)))
		if overtaking {
			end := messages[len(messages)-1].Cursor
			messages = slices.DeleteFunc(messages, handedBackBy(at))
			messages = slices.DeleteFunc(messages, func(message inbox.Message) bool { return message.Removed })
			if len(messages) == 0 {
				passed = end
				continue
			}
			passed = messages[0].Cursor.Before()
		}
		if messages[0].Cursor != first {
			first = messages[0].Cursor
			attempt = 0
		}
		name := fmt.Sprintf("f%s.%d:%s", first, attempt, identity)
		if overtaking {
			// Which messages stay depends on the stay, so only those who see the same one share a plan.
			name = fmt.Sprintf("p%d%s", at.Since.Microseconds(), name)
		}
		current := route{Shard: at.Holder, Stay: at.Since}
		proposed := &forwardPlan{route: current, Last: messages[len(messages)-1].Cursor.String(), Messages: len(messages)}
		decided, err := pin(ctx, r.Inboxes, inbox.Moved, name, proposed)
		if err != nil {
			return waiting, err
		}
		messages, complete := decided.covered(messages)
		if !complete && name != lastPinned {
			// Another node read later, and saw more. A read after the pin finds all that is left of it.
			lastPinned = name
			continue
		}
		taken, err := r.postByRoute(ctx, name, messages, decided.route, current)
		switch {
		case err != nil:
		case taken == inbox.NoRoom:
			return blocked, r.waitForRoom(ctx, name, identity, current.Shard, messages)
		case taken == 0:
			attempt++
		case overtaking:
			err = r.Inboxes.Revise(ctx, box, removalsOf(messages))
		default:
			done = messages[len(messages)-1].Cursor
		}
		if err != nil {
			return waiting, err
		}
	}
}

func handedBackBy(at connstate.Location) func(inbox.Message) bool {
	return func(message inbox.Message) bool {
		e, _ := decodeEnvelope(message.Body) // postByRoute drops a damaged one
		return message.TTL > 0 && e.handedBackBy(at)
	}
}

func removalsOf(messages []inbox.Message) []inbox.Message {
	removals := make([]inbox.Message, len(messages))
	for i, message := range messages {
		removals[i].Cursor = message.Cursor
	}
	return removals
}

// postByRoute posts messages by their pinned route. It returns 0 if they have not gone that
// way and never will. If the player has moved since the pin, it posts an empty batch, which
// only finds out whether they did.
func (r *Relay) postByRoute(ctx context.Context, name string, messages []inbox.Message, pinned, current route) (taken int, _ error) {
	batch := inbox.Batch{Box: inbox.OfShard(pinned.Shard), Kind: inbox.Moved, Name: name, UseReserve: pinned == current}
	dropped := drops{}
	if pinned == current {
		for _, message := range messages {
			if e, ok := dropped.decode(message); ok {
				e.stays = []time.Duration{pinned.Stay}
				batch.Messages = append(batch.Messages, inbox.Message{Body: e.encode(), TTL: message.TTL})
			}
		}
		if len(batch.Messages) == 0 {
			r.countSkipped(dropped)
			return len(messages), nil
		}
	}
	counts, err := r.post(ctx, batch)
	if err != nil {
		return 0, err
	}
	if counts[0] > 0 {
		r.countSkipped(dropped)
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
	_, err := r.Inboxes.Post(ctx, inbox.Batch{Box: inbox.WaitingFor(shard), Kind: inbox.Moved, Name: name, Messages: []inbox.Message{waiter}})
	return err
}

// unblock forwards again for the players who wait for room in a shard's inbox.
func (r *Relay) unblock(ctx context.Context, shard string) error {
	box := inbox.WaitingFor(shard)
	var done inbox.Cursor
	waiters, err := r.Inboxes.Read(ctx, box, done, done, unblockAtOnce)
	for _, waiter := range waiters.Messages {
		var got progress
		got, err = r.forward(ctx, string(waiter.Body), true)
		if err != nil || got == blocked {
			break
		}
		done = waiter.Cursor
	}
	if done == (inbox.Cursor{}) {
		return err
	}
	_, acknowledgeErr := r.Inboxes.Read(ctx, box, done, done, 0)
	return errors.Join(err, acknowledgeErr)
}

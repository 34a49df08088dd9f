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

// A forwarding is the pinned decision about the letters at the start of a box.
type forwarding struct {
	route
	Letters int `json:"n"`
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

// forward moves a player's held letters to their holder's inbox. Any number of nodes
// may do so at once.
//
// A shard that hands a letter back may be quicker than its own disconnect. That stay
// does not get the letter again, unless the shard has confirmed it with a connect.
func (r *Relay) forward(ctx context.Context, identity string, confirmed bool) (progress, error) {
	box, done, attempt := inbox.OfPlayer(identity), inbox.Cursor{}, 0
	var first inbox.Cursor
	for round := 0; ; round++ {
		letters, _, err := r.Boxes.Read(ctx, box, done, inbox.Cursor{}, 2*sending.MaxList)
		if err != nil || len(letters) == 0 {
			return emptied, err
		}
		locations, err := r.Players.Locate(ctx, identity)
		if err != nil {
			return waiting, err
		}
		at := locations[0]
		if round == maxRounds || at.Holder == "" || at.InTransit || (!confirmed && slices.ContainsFunc(letters, handedBackBy(at))) {
			return waiting, nil
		}
		if letters[0].Cursor != first {
			first, attempt = letters[0].Cursor, 0
		}
		name, current := fmt.Sprintf("f%s.%d:%s", first, attempt, identity), route{Shard: at.Holder, Stay: at.Since}
		decided, err := pin(ctx, r.Boxes, name, &forwarding{current, len(letters)})
		if err != nil {
			return waiting, err
		}
		if decided.Letters > len(letters) {
			continue // another node read later, and saw more
		}
		letters = letters[:decided.Letters]
		switch taken, err := r.postOn(ctx, name, letters, decided.route, current); {
		case err != nil:
			return waiting, err
		case taken == inbox.NoRoom:
			return blocked, r.awaitRoom(ctx, name, identity, current.Shard, letters)
		case taken == 0:
			attempt++
		default:
			done = letters[len(letters)-1].Cursor
		}
	}
}

func handedBackBy(at connstate.Location) func(inbox.Letter) bool {
	return func(letter inbox.Letter) bool {
		e, _ := open(letter.Body) // postOn drops a damaged one
		return letter.Life > 0 && len(e.stays) == 1 && sameStay(e.stays[0], at.Since)
	}
}

// postOn returns 0 if the letters have not gone by the pinned route and never will.
// If the player has moved on since the pin, it only finds out which.
func (r *Relay) postOn(ctx context.Context, name string, letters []inbox.Letter, pinned, current route) (taken int, _ error) {
	parcel := inbox.Parcel{Box: inbox.OfShard(pinned.Shard), Name: name, Promised: pinned == current}
	if pinned == current {
		for _, letter := range letters {
			if e, ok := r.openLive(letter); ok {
				e.stays = []time.Duration{pinned.Stay}
				parcel.Letters = append(parcel.Letters, inbox.Letter{Body: e.seal(), Life: letter.Life})
			}
		}
		if len(parcel.Letters) == 0 {
			return len(letters), nil
		}
	}
	counts, err := r.post(ctx, parcel)
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// awaitRoom leaves word for the shard's reader, which makes the room.
func (r *Relay) awaitRoom(ctx context.Context, name, identity, shard string, letters []inbox.Letter) error {
	word := inbox.Letter{Body: []byte(identity)}
	for _, letter := range letters {
		word.Life = max(word.Life, letter.Life)
	}
	_, err := r.Boxes.Post(ctx, inbox.Parcel{Box: inbox.WaitingFor(shard), Name: name, Letters: []inbox.Letter{word}})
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

// openLive counts what it leaves out. A damaged letter must not block its box.
func (r *Relay) openLive(letter inbox.Letter) (envelope, bool) {
	if letter.Life == 0 {
		r.Count("receive", Expired, 1)
		return envelope{}, false
	}
	e, err := open(letter.Body)
	if err != nil {
		r.Count("receive", "damaged", 1)
	}
	return e, err == nil
}

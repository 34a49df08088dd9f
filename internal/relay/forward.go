package relay

import (
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/inbox"
	"github.com/shardwarden/shardwarden/internal/sending"
)

// maxRounds is enough for a full box. What others add meanwhile, they forward.
const maxRounds = 32

// A forwarding is the pinned decision about the letters at the start of a box.
type forwarding struct {
	route
	Letters int `json:"n"`
}

// Landed sends on what was held for a player who has connected.
func (r *Relay) Landed(ctx context.Context, identity string) error {
	_, err := r.forward(ctx, identity, true)
	return err
}

// forward moves a player's held letters to their holder's inbox, and reports
// whether none is left. Any number of nodes may do so at once.
//
// A shard that hands a letter back may be quicker than its own disconnect. That stay
// does not get the letter again, unless the shard has confirmed it with a connect.
func (r *Relay) forward(ctx context.Context, identity string, confirmed bool) (emptied bool, _ error) {
	box, done := inbox.OfPlayer(identity), inbox.Cursor{}
	for round := 0; ; round++ {
		letters, _, err := r.Boxes.Read(ctx, box, done, inbox.Cursor{}, 2*sending.MaxList)
		if err != nil || len(letters) == 0 || round == maxRounds {
			return len(letters) == 0, err
		}
		locations, err := r.Players.Locate(ctx, identity)
		if err != nil {
			return false, err
		}
		at := locations[0]
		if at.Holder == "" || at.InTransit || (!confirmed && slices.ContainsFunc(letters, handedBackBy(at))) {
			return false, nil
		}
		name := "f" + letters[0].Cursor.String() + ":" + identity
		decided, err := pin(ctx, r.Boxes, name, &forwarding{route{Shard: at.Holder, Stay: at.Since}, len(letters)})
		if err != nil {
			return false, err
		}
		if decided.Letters > len(letters) {
			continue // another node read later, and saw more
		}
		letters = letters[:decided.Letters]
		if taken, err := r.postOn(ctx, name, letters, decided.route); !taken {
			return false, err
		}
		done = letters[len(letters)-1].Cursor
	}
}

func handedBackBy(at connstate.Location) func(inbox.Letter) bool {
	return func(letter inbox.Letter) bool {
		e, _ := open(letter.Body) // postOn drops a damaged one
		return letter.Life > 0 && len(e.stays) == 1 && sameStay(e.stays[0], at.Since)
	}
}

// postOn reports whether the inbox, with its reserve, had room for the letters.
func (r *Relay) postOn(ctx context.Context, name string, letters []inbox.Letter, to route) (bool, error) {
	parcel := inbox.Parcel{Box: inbox.OfShard(to.Shard), Name: name, Promised: true}
	for _, letter := range letters {
		if e, ok := r.openLive(letter); ok {
			e.stays = []time.Duration{to.Stay}
			parcel.Letters = append(parcel.Letters, inbox.Letter{Body: e.seal(), Life: letter.Life})
		}
	}
	if len(parcel.Letters) == 0 {
		return true, nil
	}
	taken, err := r.post(ctx, parcel)
	return err == nil && taken[0] > 0, err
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

package relay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

// Ruling is what the registry says of one message.
type Ruling struct {
	// Reason is empty if the message may go.
	Reason       string `json:"r,omitempty"`
	Message      string `json:"m,omitempty"`
	RetryAfterMS int32  `json:"w,omitempty"`
	// ToPlayers says that a shard as target stands for all its players.
	ToPlayers bool `json:"p,omitempty"`
}

// A plan is all that is decided about a send. It is pinned, because a player who
// moves between two attempts would otherwise get the message on both shards.
type plan struct {
	// ID starts the ids of the messages. It is not the request's name, which comes
	// again when a caller reuses an id, long after its receivers saw it first.
	ID      string   `json:"id"`
	Rulings []Ruling `json:"rulings"`
	// Routes go with identitiesOf the request.
	Routes []route `json:"routes,omitempty"`
	// Present is sorted.
	Present []string `json:"present,omitempty"`
}

// The zero route is that of an identity which is offline.
type route struct {
	Shard string        `json:"s,omitempty"`
	Stay  time.Duration `json:"t,omitempty"`
	Hold  bool          `json:"h,omitempty"`
}

// identitiesOf lists, once each, the players whom the allowed messages name.
func identitiesOf(messages []*api.Message, rulings []Ruling) (identities []string, places map[string]int) {
	places = map[string]int{}
	for i, message := range messages {
		if rulings[i].Reason != "" {
			continue
		}
		for _, identity := range message.GetIdentities() {
			if _, listed := places[identity]; !listed {
				places[identity], identities = len(identities), append(identities, identity)
			}
		}
	}
	return identities, places
}

func (r *Relay) makePlan(ctx context.Context, messages []*api.Message, rulings []Ruling) (p plan, err error) {
	p.ID, p.Rulings = rand.Text()[:20], rulings
	identities, _ := identitiesOf(messages, rulings)
	if p.Routes, err = r.findRoutes(ctx, identities); err != nil {
		return p, err
	}
	var shards []string
	var everyone bool
	for i, message := range messages {
		if rulings[i].Reason == "" {
			shards, everyone = append(shards, message.GetShards()...), everyone || message.GetEveryone()
		}
	}
	slices.Sort(shards)
	if everyone {
		p.Present, err = r.Boxes.Present(ctx)
	} else if len(shards) > 0 {
		p.Present, err = r.Boxes.Present(ctx, slices.Compact(shards)...)
	}
	slices.Sort(p.Present)
	return p, err
}

func (r *Relay) findRoutes(ctx context.Context, identities []string) ([]route, error) {
	if len(identities) == 0 {
		return nil, nil
	}
	locations, err := r.Players.Locate(ctx, identities...)
	if err != nil {
		return nil, err
	}
	boxes := make([]inbox.Box, len(identities))
	for i, identity := range identities {
		boxes[i] = inbox.OfPlayer(identity)
	}
	// A player who has landed may still have messages on their way, which a new one
	// must not overtake.
	waiting, err := r.Boxes.Occupied(ctx, boxes)
	if err != nil {
		return nil, err
	}
	routes := make([]route, len(identities))
	for i, at := range locations {
		if at.Holder != "" {
			routes[i] = route{Shard: at.Holder, Stay: at.Since, Hold: at.InTransit || waiting[i]}
		}
	}
	return routes, nil
}

// pin returns the value that stands under name, which is proposed unless another
// was first. A nil proposal only asks, and may get nil.
func pin[T any](ctx context.Context, boxes *inbox.Store, name string, proposed *T) (*T, error) {
	var text []byte
	if proposed != nil {
		text, _ = json.Marshal(proposed) // of strings and numbers
	}
	pinned, err := boxes.Pin(ctx, name, string(text))
	if err != nil || pinned == string(text) {
		return proposed, err
	}
	earlier := new(T)
	return earlier, json.Unmarshal([]byte(pinned), earlier)
}

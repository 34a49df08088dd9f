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

// Decision is the result of checking one message against the registry.
type Decision struct {
	// Reason is empty if the message may go.
	Reason       string `json:"r,omitempty"`
	Message      string `json:"m,omitempty"`
	RetryAfterMS int32  `json:"w,omitempty"`
	// ToPlayers says that a shard as target stands for all its players.
	ToPlayers bool `json:"p,omitempty"`
}

// A plan holds every decision about a send. It is pinned, because a player who
// moves between two attempts would otherwise get the message on both shards.
type plan struct {
	// ID starts the ids of the messages. The request's name would not do: a caller may use a
	// request id again later, and receivers would then drop the messages as duplicates.
	ID        string     `json:"id"`
	Decisions []Decision `json:"rulings"`
	// Routes has one route for each result of identitiesOf.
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
func identitiesOf(messages []*api.Message, decisions []Decision) (identities []string, places map[string]int) {
	places = map[string]int{}
	for i, message := range messages {
		if decisions[i].Reason != "" {
			continue
		}
		for _, identity := range message.GetIdentities() {
			if _, listed := places[identity]; !listed {
				places[identity] = len(identities)
				identities = append(identities, identity)
			}
		}
	}
	return identities, places
}

func (r *Relay) makePlan(ctx context.Context, messages []*api.Message, decisions []Decision) (p plan, err error) {
	p.ID = rand.Text()[:20]
	p.Decisions = decisions
	identities, _ := identitiesOf(messages, decisions)
	p.Routes, err = r.findRoutes(ctx, identities)
	if err != nil {
		return p, err
	}
	var shards []string
	var everyone bool
	for i, message := range messages {
		if decisions[i].Reason == "" {
			shards = append(shards, message.GetShards()...)
			everyone = everyone || message.GetEveryone()
		}
	}
	slices.Sort(shards)
	if everyone {
		p.Present, err = r.Inboxes.Present(ctx)
	} else if len(shards) > 0 {
		p.Present, err = r.Inboxes.Present(ctx, slices.Compact(shards)...)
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
	// A player who has connected may still have held messages, which a new one must not overtake.
	waiting, err := r.HasHeldMessages(ctx, identities)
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

// pin stores proposed under name, unless another value was first, and returns the stored
// value. A nil proposal only reads, and may get nil.
func pin[T any](ctx context.Context, boxes *inbox.Store, kind inbox.Kind, name string, proposed *T) (*T, error) {
	var text []byte
	if proposed != nil {
		text, _ = json.Marshal(proposed) // of strings and numbers
	}
	pinned, err := boxes.Pin(ctx, kind, name, string(text))
	if err != nil || pinned == string(text) {
		return proposed, err
	}
	earlier := new(T)
	return earlier, json.Unmarshal([]byte(pinned), earlier)
}

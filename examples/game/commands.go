package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/registry"
)

// obey waits for the cluster, mostly for a fraction of a millisecond. A game that
// cannot afford even that would do so off its loop.
func (w *world) obey(ctx context.Context, in input) {
	p := in.player
	switch verb, rest, _ := strings.Cut(strings.TrimSpace(in.line), " "); {
	case p.gone:
	case in.hungUp:
		if w.drop(p, "bye"); p.stay.Identity != "" {
			_, _ = w.shard.Disconnect(ctx, p.stay) // or else the mission's end clears the player
		}
	case p.stay.Identity == "":
		w.join(ctx, p, verb)
	case verb == "say":
		payload, _ := json.Marshal(Say{rest}) // as a real game client would have sent it
		w.call(ctx, p, sayRPC.ID, &client.Incoming{Type: "Say", Payload: payload})
	case verb == "invite":
		w.call(ctx, p, inviteRPC.ID, &client.Incoming{Type: "Invite", To: []string{rest}})
	case verb == "go" && w.doors[rest] != "":
		w.handOff(ctx, p, rest)
	default:
		p.tell("try: say TEXT, invite NAME, go north, go south")
	}
}

// join believes the name. A real game takes the identity from its login service.
func (w *world) join(ctx context.Context, p *player, name string) {
	arrival, err := w.shard.Connect(ctx, name, client.ConnectOptions{})
	if err != nil {
		p.tell("%v; who are you?", err)
		return
	}
	if twin := w.players[name]; twin != nil {
		w.drop(twin, "you have logged in again")
	}
	p.stay, w.players[name] = arrival.Stay, p
	p.tell("welcome to the %s, %s (%s)", w.name, name, arrival.Outcome)
}

func (w *world) call(ctx context.Context, p *player, id int32, in *client.Incoming) {
	in.Call = registry.Call{RPCID: id, Sender: registry.Sender{Identity: p.stay.Identity}}
	switch verdict, err := w.messenger.Accept(ctx, in); {
	case err != nil:
		p.tell("%v", err)
	case !verdict.Accepted:
		p.tell("refused: %s", verdict.Reason)
	default:
		p.tell("ok")
	}
}

// handOff has the cluster keep the player's limits, and hold their messages.
func (w *world) handOff(ctx context.Context, p *player, shard string) {
	_, _ = w.shard.Transfer(ctx, p.stay) // the next connect moves the player either way
	w.drop(p, "the %s is at %s", shard, w.doors[shard])
}

func (w *world) drop(p *player, farewell string, args ...any) {
	p.tell(farewell, args...)
	if p.hangUp(); w.players[p.stay.Identity] == p {
		delete(w.players, p.stay.Identity)
	}
}

package demo

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/registry"
)

type player struct {
	identity string
	aliases  []string
	// cheat is nil for a fair player.
	cheat *cheat
	// shard is nil while the player is offline.
	shard *client.Client
	stay  *client.Player
}

// An action is an RPC of mods.yaml, and what it is aimed at.
type action struct {
	id     int32
	target string
}

var (
	buy       = action{24174002, "TraderNPC"}
	sell      = action{24174003, "ItemBase"}
	placeWall = action{24174102, "Fence"}
	openGate  = action{24174103, "Fence"}
	enterCode = action{24174104, "CodeLock"}
	horn      = action{24174201, "CarScript"}
	lock      = action{24174202, "CarScript"}
	tune      = action{24175001, "Transmitter"}
	bandage   = action{31000001, "PlayerBase"}
	claimKit  = action{31000002, "Crate"}

	// An action that is listed more often is more likely.
	fairActions = []action{openGate, openGate, openGate, openGate, buy, buy, buy, tune, tune, tune, sell, sell, placeWall, placeWall, horn, lock, bandage, enterCode}
)

// A cheat is an abuse of one action. Its rate rises and falls once in each period.
type cheat struct {
	action  action
	perTick int
	period  time.Duration
	tamper  func(*registry.Call, *rand.Rand)
}

func sameTarget(call *registry.Call, _ *rand.Rand) { call.Target.ID = call.Target.Kinds[0] + "-1" }

// cheats[i] is the cheat of players[i].
var cheats = []cheat{
	{buy, 3, 110 * time.Second, sameTarget},
	{enterCode, 1, 170 * time.Second, sameTarget},
	{openGate, 1, 75 * time.Second, func(call *registry.Call, random *rand.Rand) {
		call.Target.Position = registry.At(20+float64(random.IntN(4000))/10, 0, 0)
	}},
	{sell, 1, 260 * time.Second, func(call *registry.Call, _ *rand.Rand) { call.Target.Owner = "" }},
	{placeWall, 1, 53 * time.Second, func(call *registry.Call, random *rand.Rand) {
		if random.IntN(2) == 0 {
			call.Target.Kinds = []string{"Watchtower"}
		} else {
			call.RPCID += 50 // in the mod's range, but undefined
		}
	}},
}

func newPlayers() (players []*player) {
	for _, second := range []string{"Badger", "Heron", "Lynx", "Otter", "Raven", "Boar", "Moth", "Pike", "Stoat", "Wren", "Elk", "Adder"} {
		for _, first := range []string{"Rusty", "Silent", "Mossy", "Hungry", "Frozen", "Lucky", "Weary", "Feral", "Amber", "Misty", "Grim", "Swift", "Pale"} {
			name := first + second
			// No Steam account has a number this low.
			steamID := fmt.Sprint(76561190000001000 + int64(len(players))*37)
			players = append(players, &player{identity: fmt.Sprintf("%.6x", sha256.Sum256([]byte(name))), aliases: []string{name, steamID}})
		}
	}
	for i := range cheats {
		players[i], players[14*i] = players[14*i], players[i] // or all their names would end in Badger
		players[i].cheat = &cheats[i]
	}
	return players
}

func (p *player) call(what action, random *rand.Rand) registry.Call {
	return registry.Call{
		RPCID:  what.id,
		Sender: registry.Sender{Identity: p.identity, Player: registry.Player{Identity: p.identity, Alive: true, Position: registry.At(0, 0, 0)}},
		Target: registry.Target{
			ID: fmt.Sprintf("%s-%d", what.target, 1+random.IntN(20)), Kinds: []string{what.target}, Owner: p.identity,
			Position: registry.At(float64(random.IntN(260))/100, 0, 0),
		},
	}
}

// fairCall is refused only by bad luck, such as a death while it was on its way.
func (p *player) fairCall(random *rand.Rand) registry.Call {
	what := fairActions[random.IntN(len(fairActions))]
	if random.IntN(300) == 0 {
		what = claimKit
	}
	call := p.call(what, random)
	call.Sender.Player.Alive = random.IntN(60) > 0
	return call
}

func (p *player) cheatingCall(random *rand.Rand) registry.Call {
	call := p.call(p.cheat.action, random)
	p.cheat.tamper(&call, random)
	return call
}

package demo

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/registry"
)

var (
	//go:embed mods.yaml
	mods []byte
	//go:embed mods-updated.yaml
	updatedMods []byte
)

const (
	tick = 100 * time.Millisecond
	// The chance in each tick that a player moves to another shard.
	travelChance = 0.05
	// The chance in each tick that a player is picked to log in or out.
	turnoverChance = 0.05
	// The chance that a call's payload cannot be read.
	unreadableChance = 0.0003
)

// The earlier a shard is in this list, the more players it gets.
var shardNames = []string{"eu-chernarus", "us-chernarus", "eu-livonia", "us-livonia", "ap-sakhal"}

// A game is some shards and their players. One goroutine plays it.
type game struct {
	shards  []*client.Client
	players []*player
	random  *rand.Rand
	reports sync.WaitGroup
}

func newGame() *game {
	return &game{players: newPlayers(), random: rand.New(rand.NewPCG(1, 2))} //nolint:gosec // a simulation
}

func (g *game) open(ctx context.Context, addresses []string) error {
	for i, name := range shardNames {
		opened, err := client.New(ctx, client.Config{
			Servers: []string{addresses[i%len(addresses)]}, Shard: name, Mission: time.Now().Format("run-20060102-1504"),
			Logger: slog.New(slog.DiscardHandler),
		})
		if err != nil {
			return fmt.Errorf("shard %s: %w", name, err)
		}
		g.shards = append(g.shards, opened)
	}
	for _, text := range [][]byte{mods, updatedMods} {
		manifest, err := registry.ParseManifest(text)
		if err == nil {
			_, err = g.shards[0].Apply(ctx, manifest, registry.ApplyOptions{})
		}
		if err != nil {
			return fmt.Errorf("registering the mods: %w", err)
		}
	}
	for _, p := range g.players {
		g.join(p)
	}
	return nil
}

func (g *game) close() {
	for _, shard := range g.shards {
		shard.Close()
	}
	g.reports.Wait()
}

// play never waits for the network. It goes on through failures, as a game would:
// the console shows them.
func (g *game) play(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for elapsed := time.Duration(0); ctx.Err() == nil; elapsed += tick {
		<-ticker.C
		for _, shard := range g.shards {
			shard.Pump()
		}
		g.act(ctx, elapsed)
		if g.chance(travelChance) {
			g.travel(g.pickPlayer())
		}
		if g.chance(turnoverChance) {
			g.comeOrGo(g.pickPlayer())
		}
	}
}

func (g *game) chance(of float64) bool { return g.random.Float64() < of }

// pickPlayer favours the cheats, so that their histories have moves to show.
func (g *game) pickPlayer() *player {
	if g.chance(0.15) {
		return g.players[g.random.IntN(len(cheats))]
	}
	return g.players[g.random.IntN(len(g.players))]
}

// wave swings between 0 and 1.
func wave(elapsed, period time.Duration) float64 {
	return (1 + math.Sin(2*math.Pi*float64(elapsed)/float64(period))) / 2
}

func (g *game) act(ctx context.Context, elapsed time.Duration) {
	activity := 0.08 + 0.07*wave(elapsed, 200*time.Second) + 0.03*wave(elapsed, 47*time.Second)
	for _, p := range g.players {
		if p.shard == nil || !arrived(p.stay) {
			continue
		}
		if g.chance(activity) {
			g.submit(ctx, p, p.fairCall(g.random))
		}
		if p.cheat != nil && g.chance(math.Pow(wave(elapsed, p.cheat.period), 2)) {
			for range p.cheat.perTick {
				g.submit(ctx, p, p.cheatingCall(g.random))
			}
		}
	}
}

// submit makes a call. Now and then, the payload of an accepted one cannot be read.
func (g *game) submit(ctx context.Context, p *player, call registry.Call) {
	shard := p.shard
	unreadable := g.chance(unreadableChance)
	p.stay.Submit(&call, func(verdict client.Verdict) {
		if verdict.Accepted && unreadable {
			// The report waits for a node, so it is made off the loop.
			g.reports.Go(func() { _ = shard.ReportPayloadFailure(ctx, call.RPCID, p.identity) })
		}
	})
}

// join connects the player to a shard other than their current one.
func (g *game) join(p *player) {
	from := p.shard
	for p.shard == from {
		p.shard = g.shards[min(g.random.IntN(len(g.shards)), g.random.IntN(len(g.shards)+2))]
	}
	p.stay = p.shard.Join(p.identity, client.ConnectOptions{Aliases: p.aliases, Claim: []string{"BaseBuilding", "Trader"}})
}

func (g *game) travel(p *player) {
	if p.shard != nil {
		p.stay.Transfer()
	}
	g.join(p)
}

func (g *game) comeOrGo(p *player) {
	switch {
	case p.shard == nil:
		g.join(p)
	case p.cheat == nil && g.chance(0.3):
		p.stay.Leave()
		p.shard = nil
	}
}

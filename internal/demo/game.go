package demo

import (
	"context"
	_ "embed"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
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
	// The chances, in each tick, that somebody travels and that somebody comes or goes.
	travelChance, turnoverChance = 0.05, 0.05
)

// The earlier a shard stands here, the more players it draws.
var shardNames = []string{"eu-chernarus", "us-chernarus", "eu-livonia", "us-livonia", "ap-sakhal"}

// A game is some shards and their players. One goroutine plays it.
type game struct {
	shards  []*client.Client
	players []*player
	dice    *rand.Rand
}

func newGame() *game {
	return &game{players: newPlayers(), dice: rand.New(rand.NewPCG(1, 2))} //nolint:gosec // a simulation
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
		if err := g.connect(ctx, p); err != nil {
			return fmt.Errorf("connecting %s: %w", p.identity, err)
		}
	}
	return nil
}

func (g *game) close() {
	for _, shard := range g.shards {
		shard.Close()
	}
}

// play goes on through failures, as a game would: the console shows them.
func (g *game) play(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for elapsed := time.Duration(0); ctx.Err() == nil; elapsed += tick {
		<-ticker.C
		g.act(ctx, elapsed)
		if g.chance(travelChance) {
			g.travel(ctx, g.anyone())
		}
		if g.chance(turnoverChance) {
			g.comeOrGo(ctx, g.anyone())
		}
	}
}

func (g *game) chance(of float64) bool { return g.dice.Float64() < of }

// anyone favours those who cheat, so that their histories have something to tell.
func (g *game) anyone() *player {
	if g.chance(0.15) {
		return g.players[g.dice.IntN(len(cheats))]
	}
	return g.players[g.dice.IntN(len(g.players))]
}

// wave swings between 0 and 1.
func wave(elapsed, period time.Duration) float64 {
	return (1 + math.Sin(2*math.Pi*float64(elapsed)/float64(period))) / 2
}

func (g *game) act(ctx context.Context, elapsed time.Duration) {
	bustle := 0.08 + 0.07*wave(elapsed, 200*time.Second) + 0.03*wave(elapsed, 47*time.Second)
	calls := map[*client.Client][]registry.Call{}
	for _, p := range g.players {
		if p.shard == nil {
			continue
		}
		if g.chance(bustle) {
			calls[p.shard] = append(calls[p.shard], p.fairCall(g.dice))
		}
		if p.cheat != nil && g.chance(math.Pow(wave(elapsed, p.cheat.period), 2)) {
			for range p.cheat.perTick {
				calls[p.shard] = append(calls[p.shard], p.cheatingCall(g.dice))
			}
		}
	}
	for shard, batch := range calls {
		if shard.CheckAll(ctx, batch)[0].Accepted && g.chance(0.001) {
			_ = shard.ReportPayloadFailure(ctx, batch[0].RPCID, batch[0].Sender.Identity)
		}
	}
}

func (g *game) connect(ctx context.Context, p *player) error {
	to := p.shard
	for to == p.shard {
		to = g.shards[min(g.dice.IntN(len(g.shards)), g.dice.IntN(len(g.shards)+2))]
	}
	arrival, err := to.Connect(ctx, p.identity, client.ConnectOptions{Aliases: p.aliases, Claim: []string{"BaseBuilding", "Trader"}})
	if p.shard, p.stay = to, arrival.Stay; err != nil {
		p.shard = nil
	}
	return err
}

func (g *game) travel(ctx context.Context, p *player) {
	if p.shard != nil {
		_, _ = p.shard.Transfer(ctx, p.stay)
	}
	_ = g.connect(ctx, p)
}

func (g *game) comeOrGo(ctx context.Context, p *player) {
	switch {
	case p.shard == nil:
		_ = g.connect(ctx, p)
	case p.cheat == nil && g.chance(0.3):
		_, _ = p.shard.Disconnect(ctx, p.stay)
		p.shard = nil
	}
}

package main

import (
	"context"
	_ "embed"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/registry"
)

//go:embed game.yaml
var manifestText []byte

// The payloads, and the RPCs of game.yaml that carry them.
type (
	Say    struct{ Text string }
	Chat   struct{ Speaker, Text string }
	Invite struct{}
)

var (
	sayRPC    = client.RPC[Say]{ID: 7001}
	chatRPC   = client.RPC[Chat]{ID: 7002}
	inviteRPC = client.RPC[Invite]{ID: 7003}
)

// The RPCs without a payload.
const swingID, dailyID = 7004, 7005

const (
	tick             = time.Second / 30
	maxInputsPerTick = 256
)

// A world is one shard. Only its loop touches it, so a player cannot leave between
// the moment when a message is drained and the moment when it is written to them.
type world struct {
	name      string
	addresses map[string]string // by shard
	players   map[string]*player

	shard     *client.Client
	messenger *client.Messenger
	says      *client.Requests[Say]
	invites   *client.Requests[Invite]
	chats     *client.Requests[Chat]
	chatQueue *client.Queue[Chat]
	relays    []relay // whose outcomes have not come
}

func play(ctx context.Context, config client.Config, listener net.Listener, addresses map[string]string) (err error) {
	defer listener.Close() //nolint:errcheck // nothing is written to it
	w := &world{name: config.Shard, addresses: addresses, players: map[string]*player{}}
	config.OnNotice = w.notice
	w.shard, err = client.New(ctx, config)
	if err != nil {
		return err
	}
	defer w.shard.Close()
	manifest, err := registry.ParseManifest(manifestText)
	if err != nil {
		return err
	}
	if _, err := w.shard.Apply(ctx, manifest, registry.ApplyOptions{}); err != nil {
		return err
	}

	w.messenger, err = w.shard.NewMessenger(client.MessengerConfig{})
	if err != nil {
		return err
	}
	w.says = client.Collect(w.messenger, sayRPC)
	w.invites = client.Collect(w.messenger, inviteRPC)
	w.chats = client.Collect(w.messenger, chatRPC)
	w.chatQueue = client.NewQueue(w.messenger, chatRPC)
	w.messenger.Start()

	inputs := make(chan input, maxInputsPerTick)
	go acceptPlayers(ctx, listener, inputs)
	w.loop(ctx, inputs)

	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	closeErr := w.messenger.Close(closing)
	_, err = w.shard.FinishMission(closing)
	return errors.Join(closeErr, err)
}

func (w *world) loop(ctx context.Context, inputs <-chan input) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			w.update(ctx, inputs)
		case <-ctx.Done():
			return
		}
	}
}

// update is one tick. It never waits for the network.
func (w *world) update(ctx context.Context, inputs <-chan input) {
	w.shard.Pump()
	for _, p := range w.players {
		if !p.welcomed {
			w.welcome(p)
		}
	}
	for range len(inputs) {
		w.handleInput(ctx, <-inputs)
	}
	w.deliver()
	w.relays = slices.DeleteFunc(w.relays, func(r relay) bool { return r.report(ctx) })
	w.messenger.Flush()
}

// deliver drains the messages that have come, and writes them to the players.
func (w *world) deliver() {
	for say := range w.says.Drain() {
		speaker := say.From.Stay.Identity
		others := client.Targets{Everyone: true, ExceptIdentities: []string{speaker}}
		if _, err := w.chatQueue.Schedule(Chat{speaker, say.Value.Text}, others); err != nil {
			w.players[speaker].tell("nobody heard that: %v", err)
		}
	}
	for chat := range w.chats.Drain() {
		for name, p := range w.players {
			if !slices.Contains(chat.Except, name) {
				p.tell("[%s] %s: %s", chat.From.Shard, chat.Value.Speaker, chat.Value.Text)
			}
		}
	}
	for invite := range w.invites.Drain() {
		for _, guest := range invite.To {
			w.players[guest.Identity].tell("%s invites you to the %s", invite.From.Stay.Identity, invite.From.Shard)
		}
	}
}

package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/registry"
)

// A shard registers its RPCs at every start, and checks each call that it receives.
func Example() {
	address, stop := startNode()
	defer stop()

	ctx := context.Background()
	shard, err := client.New(ctx, client.Config{Servers: []string{address}, Shard: "eu-1"})
	must(err)
	defer shard.Close()

	manifest, err := registry.ParseManifest([]byte(`
modules:
  - name: Loot
    range: {min: 5000, max: 5099}
    rpcs:
      - {name: Open, id: 5000, direction: client_to_server, max_distance: 3, min_interval_ms: 3600000}
`))
	must(err)
	_, err = shard.Apply(ctx, manifest, registry.ApplyOptions{})
	must(err)

	call := registry.Call{
		RPCID:  5000,
		Sender: registry.Sender{Identity: "alice", Player: registry.Player{Position: registry.At(0, 0, 0)}},
		Target: registry.Target{ID: "crate-7", Position: registry.At(40, 0, 0)},
	}
	fmt.Println(shard.Check(ctx, &call))
	call.Sender.Player.Position = registry.At(39, 0, 0)
	fmt.Println(shard.Check(ctx, &call))
	fmt.Println(shard.Check(ctx, &call).Reason)
	// Output:
	// too_far: Loot.Open: distance 40 is above max_distance 3
	// accepted
	// rate_limited
}

// One-time data goes out once, also when the player moves to another shard.
func ExampleClient_SendOnce() {
	address, stop := startNode()
	defer stop()

	ctx := context.Background()
	for _, name := range []string{"eu-1", "us-1"} {
		shard, err := client.New(ctx, client.Config{Servers: []string{address}, Shard: name})
		must(err)
		arrival, err := shard.Connect(ctx, "alice", client.ConnectOptions{})
		must(err)
		fmt.Println(name, arrival.Outcome)

		_, err = shard.SendOnce(ctx, arrival.Stay, "Loot", func() error {
			fmt.Println(name, "sends the loot tables")
			return nil
		})
		must(err)
		_, err = shard.Transfer(ctx, arrival.Stay)
		must(err)
		shard.Close()
	}
	// Output:
	// eu-1 new
	// eu-1 sends the loot tables
	// us-1 moved
}

func ExampleClient_Events() {
	address, stop := startNode()
	defer stop()

	ctx := context.Background()
	shard, err := client.New(ctx, client.Config{Servers: []string{address}, Shard: "eu-1"})
	must(err)
	defer shard.Close()
	events, err := shard.Events(ctx)
	must(err)

	arrival, err := shard.Connect(ctx, "alice", client.ConnectOptions{})
	must(err)
	_, err = shard.Disconnect(ctx, arrival.Stay)
	must(err)

	for event, err := range events {
		if err != nil {
			log.Print("events may have been missed: ", err)
		} else if event.Kind == client.EventDisconnect {
			fmt.Println(event.Stay.Identity, "left", event.Shard)
			break
		}
	}
	// Output: alice left eu-1
}

// A game joins its players, and judges their calls inside its tick. The limit follows
// a player to the next shard.
func ExampleClient_Join() {
	address, stop := startNode()
	defer stop()

	ctx := context.Background()
	manifest, err := registry.ParseManifest([]byte(`
modules:
  - name: Combat
    range: {min: 6000, max: 6099}
    rpcs:
      - {name: Airstrike, id: 6000, direction: client_to_server, min_interval_ms: 3600000}
`))
	must(err)
	for _, name := range []string{"eu-1", "us-1"} {
		shard, err := client.New(ctx, client.Config{Servers: []string{address}, Shard: name, Logger: slog.New(slog.DiscardHandler)})
		must(err)
		_, err = shard.Apply(ctx, manifest, registry.ApplyOptions{})
		must(err)

		player := shard.Join("alice", client.ConnectOptions{})
		<-player.Ready() // a game goes on ticking instead

		call := registry.Call{RPCID: 6000, Sender: registry.Sender{Identity: "alice"}}
		player.Submit(&call, func(verdict client.Verdict) {
			fmt.Println(name, "accepted:", verdict.Accepted)
		})
		shard.Pump() // once a tick, for verdicts that had to wait, and for notices

		player.Transfer()
		shard.Close()
	}
	// Output:
	// eu-1 accepted: true
	// us-1 accepted: false
}

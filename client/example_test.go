package client_test

import (
	"context"
	"fmt"
	"log"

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

// Command shard plays a game server's part for one player, from connect to
// disconnect. Start "shardwarden serve" first. If the cluster has a secret, put a
// token for the shard "example" into SHARDWARDEN_TOKEN.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/examples"
	"github.com/shardwarden/shardwarden/registry"
)

const interactID = 24173002 // from mymod.yaml

func main() {
	server := flag.String("server", "127.0.0.1:7400", "HTTP address of any node")
	flag.Parse()
	if err := run(context.Background(), *server); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, server string) error {
	shard, err := client.New(ctx, client.Config{Servers: []string{server}, Shard: "example", Token: os.Getenv("SHARDWARDEN_TOKEN")})
	if err != nil {
		return err
	}
	defer shard.Close()

	// At every start: what is registered already stays as it is.
	manifest, err := registry.ParseManifest(examples.MyMod())
	if err != nil {
		return err
	}
	if _, err := shard.Apply(ctx, manifest, registry.ApplyOptions{}); err != nil {
		return err
	}

	if err := visit(ctx, shard, "alice"); err != nil {
		return err
	}
	_, err = shard.FinishMission(ctx)
	return err
}

func visit(ctx context.Context, shard *client.Client, identity string) error {
	arrival, err := shard.Connect(ctx, identity, client.ConnectOptions{})
	if err != nil {
		return err
	}
	fmt.Println(identity, "connects:", arrival.Outcome)

	_, err = shard.SendOnce(ctx, arrival.Stay, "MyMod", func() error {
		fmt.Println(identity, "gets MyMod's config")
		return nil
	})
	if err != nil {
		return err
	}

	// For each RPC received, before its payload is read. The facts come from the
	// engine, never from the player.
	for _, distance := range []float64{40, 2} {
		verdict := shard.Check(ctx, &registry.Call{
			RPCID:  interactID,
			Sender: registry.Sender{Identity: identity, Player: registry.Player{Identity: identity, Alive: true, Position: registry.At(distance, 0, 0)}},
			Target: registry.Target{ID: "crate-7", Kinds: []string{"MyModInteractable", "ItemBase"}, Position: registry.At(0, 0, 0)},
		})
		fmt.Printf("%s interacts from %v m: %v\n", identity, distance, verdict)
	}

	outcome, err := shard.Disconnect(ctx, arrival.Stay)
	if err != nil {
		return err
	}
	fmt.Println(identity, "disconnects:", outcome)
	return nil
}

// Command shard plays a game server's part for one player, who holds the trigger
// down until three shots have passed. Start "shardwarden serve" first. If the cluster
// has a secret, put a token for the shard "example" into SHARDWARDEN_TOKEN.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/examples"
	"github.com/shardwarden/shardwarden/registry"
)

const fireID = 24176001 // from arena.yaml: one shot in 100 ms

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
	manifest, err := registry.ParseManifest(examples.Arena())
	if err != nil {
		return err
	}
	if _, err := shard.Apply(ctx, manifest, registry.ApplyOptions{}); err != nil {
		return err
	}

	play(shard, time.Tick(time.Second/30))
	_, err = shard.FinishMission(ctx)
	return err
}

// play never waits for the network. A call's facts come from the engine, never from the player.
func play(shard *client.Client, ticks <-chan time.Time) {
	player := shard.Join("alice", client.ConnectOptions{}) // returns at once
	defer player.Leave()                                   // or Transfer, on the way to another shard
	fire := registry.Call{RPCID: fireID, Sender: registry.Sender{Identity: "alice"}}
	for shots := 0; shots < 3; <-ticks {
		shard.Pump()                         // once a tick: late verdicts and notices
		verdict, _ := player.TryCheck(&fire) // before the payload is read
		fmt.Println("alice fires:", verdict)
		if verdict.Accepted {
			shots++
		}
	}
}

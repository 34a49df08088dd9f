// Command game is one shard of a tiny text game that has two. Start
// "shardwarden serve", then "game north" and "game south", and play with
// "nc 127.0.0.1 7501" and "nc 127.0.0.1 7502".
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"

	"github.com/shardwarden/shardwarden/client"
)

func main() {
	server := flag.String("server", "127.0.0.1:7400", "HTTP address of any node")
	north := flag.String("north", "127.0.0.1:7501", "where players reach the north")
	south := flag.String("south", "127.0.0.1:7502", "where players reach the south")
	flag.Parse()
	config := client.Config{Servers: []string{*server}, Shard: flag.Arg(0), Token: os.Getenv("SHARDWARDEN_TOKEN")}
	if err := run(config, map[string]string{"north": *north, "south": *south}); err != nil {
		log.Fatal(err)
	}
}

func run(config client.Config, addresses map[string]string) error {
	if addresses[config.Shard] == "" {
		return fmt.Errorf("say which shard this is: north or south, not %q", config.Shard)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addresses[config.Shard])
	if err != nil {
		return err
	}
	log.Printf("the %s is at %s", config.Shard, listener.Addr())
	return play(ctx, config, listener, addresses)
}

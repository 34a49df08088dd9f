// Package gameserver is a shard in a process of its own, so that a chaos run can
// kill or freeze it. It uses the real Go client, and does nothing by itself: the
// run tells it over net/rpc who joins, calls and leaves.
package gameserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"time"
)

const configVariable = "SHARDWARDEN_CHAOS_SHARD"

// Config describes one game server.
type Config struct {
	// Listen is where the run reaches it.
	Listen       string
	Nodes        []string
	Shard, Token string
	// Local makes it use local stays. Otherwise the store decides its calls.
	Local bool
	// PingID is the RPC of the messages that it counts.
	PingID                                  int32
	Timeout, NodeTimeout, HeartbeatInterval time.Duration
}

// Environment returns the environment variable that makes [RunIfAsked] run this game server.
func (c *Config) Environment() (string, error) {
	text, err := json.Marshal(c)
	return configVariable + "=" + string(text), err
}

// RunIfAsked returns at once, unless the environment asks for a game server. Then it
// serves one connection from the run, and exits the process.
func RunIfAsked() {
	text := os.Getenv(configVariable)
	if text == "" {
		return
	}
	if err := run(context.Background(), text); err != nil {
		fmt.Fprintln(os.Stderr, "game server:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(ctx context.Context, text string) error {
	var config Config
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		return fmt.Errorf("$%s: %w", configVariable, err)
	}
	game, err := newGame(ctx, config)
	if err != nil {
		return err
	}
	if err := rpc.Register(game); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return err
	}
	conn, err := listener.Accept()
	// The shard's next run may need the address while this one lives.
	if err := errors.Join(err, listener.Close()); err != nil {
		return err
	}
	rpc.ServeConn(conn)
	return nil
}

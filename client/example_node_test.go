package client_test

import (
	"context"
	"log/slog"
	"os"

	"github.com/shardwarden/shardwarden/internal/node"
)

// startNode stands in for "shardwarden serve" in the examples.
func startNode() (address string, stop func()) {
	dir, err := os.MkdirTemp("", "shardwarden-example-")
	must(err)
	running, err := node.Start(context.Background(), node.Config{ID: "n1", DataDir: dir, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)})
	must(err)
	return running.Address(), func() {
		running.Kill()
		must(os.RemoveAll(dir))
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

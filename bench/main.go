// Command bench measures Shardwarden beside other systems, in one run on one
// machine. It is a module of its own, so that they stay out of the product's go.mod.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/shardwarden/shardwarden/internal/rig"
)

type commands struct {
	Binary string `default:"../bin/shardwarden" help:"The shardwarden command." type:"existingfile"`

	Checks   checksCommand   `cmd:"" help:"Checks a second through one node and Redis, beside redis_rate."`
	Failover failoverCommand `cmd:"" help:"Time without registrations when the leader goes, beside etcd."`
	Steady   steadyCommand   `cmd:"" help:"Count elections under full load without faults."`
}

// A bench owns the folder and the processes of one run.
type bench struct {
	binary, dir string
	undo        []func()
}

func main() {
	var cli commands
	command := kong.Parse(&cli)
	command.FatalIfErrorf(run(command, cli.Binary))
}

func run(command *kong.Context, binary string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "shardwarden-bench-")
	if err != nil {
		return err
	}
	b := &bench{binary: binary, dir: dir}
	command.BindTo(ctx, (*context.Context)(nil))
	err = command.Run(b)
	for _, undo := range slices.Backward(b.undo) {
		undo()
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// cluster starts Redis and size nodes with default settings.
func (b *bench) cluster(ctx context.Context, size int) (*rig.Redis, []*rig.Node, error) {
	redis, err := rig.NewRedis(filepath.Join(b.dir, "redis"))
	if err != nil {
		return nil, nil, err
	}
	b.undo = append(b.undo, redis.Close)
	if err := redis.Up(ctx); err != nil {
		return nil, nil, err
	}
	var nodes []*rig.Node
	for args := []string{"--redis", redis.URL()}; len(nodes) < size; {
		node, err := rig.NewNode(b.binary, b.dir, "n"+strconv.Itoa(len(nodes)+1), args...)
		if err != nil {
			return nil, nil, err
		}
		b.undo = append(b.undo, node.Close)
		if err := node.Up(ctx); err != nil {
			return nil, nil, err
		}
		nodes, args = append(nodes, node), append(args, "--join", node.Address())
	}
	return redis, nodes, nil
}

func median[T float64 | ~int64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

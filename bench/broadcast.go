package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
)

type broadcastCommand struct {
	Rounds int           `default:"15"         help:"Turns for each size; the table gives medians."`
	Length time.Duration `default:"500ms"      help:"Of one turn."`
	Shards int           `default:"50"         help:"Each is a client with its own connection."`
	Sizes  []int         `default:"5000,50000" help:"Players in all. Each size has a Redis and a node of its own."`
}

func (c *broadcastCommand) Run(ctx context.Context, b *bench) error {
	var contenders []contender
	for _, size := range c.Sizes {
		r, err := c.prepare(ctx, b, size)
		if err != nil {
			return err
		}
		everyone := client.Targets{Everyone: true, ExceptShards: []string{"herald"}}
		contenders = append(contenders, r.turn(fmt.Sprint(size, " players"), func(ctx context.Context, tally *load.Tally, _ int) int {
			r.send(ctx, tally.Now(), everyone, c.Shards)
			r.sender.Flush()
			r.awaitAll(ctx)
			return 1
		}))
	}
	all, err := turns{c.Rounds, c.Length}.runInTurns(ctx, fmt.Sprintf("One broadcast at a time to %d shards: copies, from Schedule to the callback", c.Shards), contenders...)
	if err != nil {
		return err
	}
	printRatio("cost of the last over the first", medianRatio(all[0].rates, all[len(all)-1].rates))
	return nil
}

// prepare connects size players, and returns a route from one more shard to all their shards.
func (c *broadcastCommand) prepare(ctx context.Context, b *bench, size int) (*route, error) {
	site, err := b.site(ctx, 1)
	if err != nil {
		return nil, err
	}
	shards, err := site.shards(ctx, c.Shards)
	if err != nil {
		return nil, err
	}
	var connecting errgroup.Group
	for first, shard := range shards {
		connecting.Go(func() error {
			for i := first; i < size; i += len(shards) {
				if _, err := shard.Connect(ctx, steamID(i), client.ConnectOptions{}); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := connecting.Wait(); err != nil {
		return nil, err
	}
	sender, err := site.shard(ctx, 0, "herald")
	if err != nil {
		return nil, err
	}
	return newRoute(ctx, broadcastRPC, sender, shards)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
)

// crowdCommand sends many requests at once, each on a connection of its own.
type crowdCommand struct {
	Node   string        `arg:""`
	Work   string        `arg:"" enum:"syncs,readers,connects"`
	Count  int           `arg:""`
	Length time.Duration `arg:""`
}

func (c *crowdCommand) Run(ctx context.Context, b *bench) error {
	ctx, cancel := context.WithTimeout(ctx, c.Length)
	defer cancel()
	web := b.httpClient(c.Node)
	web.transport.MaxIdleConnsPerHost = c.Count
	var err error
	switch c.Work {
	case "syncs":
		err = c.poll(ctx, web, "/v1/shards/sync")
	case "readers":
		err = c.poll(ctx, web, "/v1/messages/receive")
	case "connects":
		err = c.connectInWaves(ctx, web)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// poll keeps a long poll open for each shard. All begin together, as after a node's restart.
func (c *crowdCommand) poll(ctx context.Context, web *httpClient, path string) error {
	return atOnce(c.Count, func(shard int) (err error) {
		for err == nil {
			err = web.call(ctx, path, `{"shard":"idle-%d","wait_ms":8000}`, shard)
		}
		return err
	})
}

// connectInWaves connects new players on one shard, with a pause after each wave.
func (c *crowdCommand) connectInWaves(ctx context.Context, web *httpClient) error {
	for wave := 0; ctx.Err() == nil; wave++ {
		err := atOnce(c.Count, func(player int) error {
			return web.call(ctx, "/v1/players/connect", `{"shard":"rush","identity":"rush-%d-%d"}`, wave, player)
		})
		if err != nil {
			return err
		}
		select {
		case <-time.After(2 * time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}

// call posts a formatted body, and fails if the node answers with an error.
func (c *httpClient) call(ctx context.Context, path, format string, args ...any) error {
	var reply struct{ Error any }
	err := c.post(ctx, path, fmt.Appendf(nil, format, args...), &reply)
	if err == nil && reply.Error != nil {
		err = fmt.Errorf("%s: %v", path, reply.Error)
	}
	return err
}

// atOnce runs count steps, each in a goroutine of its own.
func atOnce(count int, step func(int) error) error {
	var steps errgroup.Group
	for i := range count {
		steps.Go(func() error { return step(i) })
	}
	return steps.Wait()
}

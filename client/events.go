package client

import (
	"context"
	"iter"

	"github.com/shardwarden/shardwarden/api"
)

// Events yields the disconnects, moves and mission finishes of the whole
// cluster, until ctx ends or the client closes. Each comes at most once. An error
// says that some may have been missed; the sequence goes on through another node.
func (c *Client) Events(ctx context.Context) iter.Seq2[*api.WatchEventsResponse, error] {
	return func(yield func(*api.WatchEventsResponse, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(c.life, cancel)()
		for {
			node, err := c.nodes.pick(ctx)
			var stream api.Shardwarden_WatchEventsClient
			if err == nil {
				stream, err = node.WatchEvents(ctx, &api.WatchEventsRequest{})
			}
			for err == nil {
				var event *api.WatchEventsResponse
				if event, err = stream.Recv(); err == nil && !yield(event, nil) {
					return
				}
			}
			if ctx.Err() != nil || !yield(nil, api.AsError(err)) || !pause(ctx, maxPause) {
				return
			}
		}
	}
}

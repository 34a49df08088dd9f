package main

import (
	"context"
	"net/http"

	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

type pingCommand struct {
	Ready bool `help:"Also fail unless it judges calls."`
	remote
}

// Run shows no credentials, so that a health check outlives any token.
func (c *pingCommand) Run(ctx context.Context) error {
	path := "/livez"
	if c.Ready {
		path = "/readyz"
	}
	open := remote{Server: httpclient.HostPort(c.Server), Timeout: c.Timeout}
	if _, err := open.fetch(ctx, http.MethodGet, path, nil); err != nil {
		return err
	}
	c.say("%s answers.", open.Server)
	return c.emit(map[string]any{})
}

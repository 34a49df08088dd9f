package main

import (
	"context"
	"net/http"

	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
)

type pingCommand struct {
	Ready bool `help:"Fail unless the node is also ready to check calls."`
	remote
}

// Run sends no credentials, so that a health check keeps working when a token expires.
func (c *pingCommand) Run(ctx context.Context) error {
	path := "/livez"
	if c.Ready {
		path = "/readyz"
	}
	anonymous := remote{Server: httpclient.HostPort(c.Server), Timeout: c.Timeout}
	if _, err := anonymous.fetch(ctx, http.MethodGet, path, nil); err != nil {
		return err
	}
	c.say("%s answers.", anonymous.Server)
	return c.emit(map[string]any{})
}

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
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var address string
	err := c.onFirstNode(ctx, httpclient.Credentials{}, func(server string) error {
		address = httpclient.HostPort(server)
		_, err := httpclient.Do(ctx, http.MethodGet, address, path, nil)
		return err
	})
	if err != nil {
		return err
	}
	c.say("%s answers.", address)
	return c.emit(map[string]any{})
}

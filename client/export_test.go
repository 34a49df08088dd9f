package client

import (
	"context"
	"time"
)

// ExpireReport ages the report that waits to be sent again.
func (c *Client) ExpireReport() {
	_ = c.reporter.lock.Acquire(context.Background(), 1) // the context never ends
	defer c.reporter.lock.Release(1)
	c.reporter.expires = time.Time{}
}

// Report does at once what the client does every second.
func (c *Client) Report() { c.report(time.Minute) }

package client

import "time"

// ExpireReport ages the report that waits to be sent again.
func (c *Client) ExpireReport() {
	c.reporter.turn <- struct{}{}
	defer func() { <-c.reporter.turn }()
	c.reporter.expires = time.Time{}
}

// Report does now what the client does once a second.
func (c *Client) Report() { c.report(time.Minute) }

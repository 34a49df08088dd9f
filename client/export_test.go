package client

// Packed counts the calls in the packer's queue, and those that have left it.
func (c *Client) Packed() (waiting, underWay int) {
	c.packer.mu.Lock()
	defer c.packer.mu.Unlock()
	return c.packer.waiting, c.packer.underWay
}

// KnowOnly leaves the client as a failure does, with only this node to go on to.
func (c *Client) KnowOnly(address string) {
	c.nodes.mu.Lock()
	defer c.nodes.mu.Unlock()
	c.nodes.addresses, c.nodes.current, c.nodes.failures = []string{address}, nil, 0
}

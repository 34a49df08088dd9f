package client

// Packed counts the calls in the packer's queue, and those that have left it.
func (c *Client) Packed() (waiting, underWay int) {
	c.packer.mu.Lock()
	defer c.packer.mu.Unlock()
	return c.packer.waiting, c.packer.underWay
}

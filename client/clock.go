package client

import (
	"sync/atomic"
	"time"
)

// maxTick is the longest tick that is made up for.
const maxTick = 250 * time.Millisecond

// now is the time by which joined players' intervals run.
func (c *Client) now() time.Duration {
	if c.config.Clock != nil {
		return c.config.Clock()
	}
	return time.Since(c.started)
}

// A tickMeter finds out how long a game's clock stands still between two ticks. For that
// long it may be behind when intervals arrive, and they would close early.
type tickMeter struct {
	length atomic.Int64
	// These are the game's time and the process's when Pump last saw a new tick.
	gameTime, realTime time.Duration
}

// measureTick is called by Pump alone.
func (c *Client) measureTick() {
	if c.config.Clock == nil {
		return
	}
	meter := &c.ticks
	gameTime := c.config.Clock()
	if gameTime == meter.gameTime {
		return
	}
	realTime := time.Since(c.started)
	if meter.realTime != 0 {
		// A test's clock may leap, and is behind by no more than the time that has really passed.
		meter.length.Store(int64(min(gameTime-meter.gameTime, realTime-meter.realTime, maxTick)))
	}
	meter.gameTime = gameTime
	meter.realTime = realTime
}

// clockLag is how far now may be behind.
func (c *Client) clockLag() time.Duration {
	return time.Duration(c.ticks.length.Load())
}

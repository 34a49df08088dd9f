package client

import (
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/playerbatch"
	"github.com/shardwarden/shardwarden/client/internal/retry"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	maxTakeBacks = 16384
	// Intervals below shortInterval get only a part of the room, so that they cannot crowd
	// out the take-back of a long one, such as a daily reward.
	maxShortTakeBacks = maxTakeBacks / 4
	shortInterval     = time.Minute
	// unknownInterval is assumed for a definition that the copy of the registry lacks.
	unknownInterval = 10 * time.Minute

	// A check can reach the store after its take-back. So even a take-back that succeeded
	// is repeated, each time after four times the last delay.
	firstTakeBackRepeat = 250 * time.Millisecond
	lastTakeBackRepeat  = 64 * time.Second
)

// takeBacks bounds the take-backs of a client.
type takeBacks struct {
	// count is the number of take-backs that are queued, in flight, or waiting to be repeated.
	count atomic.Int32
	// unconfirmed counts those that have not reached the cluster even once.
	unconfirmed atomic.Int32
	full        retry.Problem
}

// A takeBack undoes the interval that a call may have opened before the client gave it up.
type takeBack struct {
	client  *Client
	request *api.TakeBack
	// expires is when the interval has closed anyway.
	expires time.Time
	// repeatDelay is the delay before the latest repeat. It is 0 until the first success.
	repeatDelay time.Duration
}

// takeBack does not wait. call must have the id under which it was sent.
func (c *Client) takeBack(call *registry.Call) {
	longestOpen := unknownInterval
	if def := c.mirror.definition(call.RPCID); def != nil {
		longestOpen = time.Duration(def.MinIntervalMS*int64(max(def.Burst, 1))+def.ToleranceMS) * time.Millisecond
	}
	if longestOpen == 0 {
		return
	}
	limit := int32(maxTakeBacks)
	if longestOpen < shortInterval {
		limit = maxShortTakeBacks
	}
	count := c.takeBacks.count.Add(1)
	if count > limit {
		c.takeBacks.count.Add(-1)
		if c.takeBacks.full.IsNew("full") {
			c.warn("too many calls were given up; some may keep their intervals")
		}
		return
	}
	c.takeBacks.unconfirmed.Add(1)
	c.playerRequests.Add(&takeBack{
		client: c,
		request: &api.TakeBack{
			RpcId: call.RPCID, Identity: call.Sender.Identity, TargetId: call.Target.ID, Method: call.Method, CallId: call.CallID,
		},
		// The interval may open as late as one timeout from now: the batch that holds the call
		// is still being retried for the other calls in it.
		expires: time.Now().Add(c.config.Timeout).Add(longestOpen),
	})
}

func (t *takeBack) AddTo(batch *playerbatch.Batch) {
	if time.Now().After(t.expires) {
		t.finish()
		return
	}
	batch.AddTakeBack(t, t.request)
}

func (t *takeBack) Failed(err *api.Error) (again bool) {
	if retry.IsMalformed(err) {
		t.finish()
		return false
	}
	return true
}

func (t *takeBack) Answered(struct{}) {
	if t.repeatDelay == 0 {
		t.client.takeBacks.unconfirmed.Add(-1)
	}
	t.repeatDelay = max(4*t.repeatDelay, firstTakeBackRepeat)
	if t.repeatDelay > lastTakeBackRepeat || time.Until(t.expires) < t.repeatDelay {
		t.finish()
		return
	}
	t.client.playerRequests.AddAfter(t.repeatDelay, t)
}

func (t *takeBack) finish() {
	all := &t.client.takeBacks
	if t.repeatDelay == 0 {
		all.unconfirmed.Add(-1)
	}
	left := all.count.Add(-1)
	if left == 0 {
		all.full.Clear()
	}
}

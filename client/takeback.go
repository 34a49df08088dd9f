package client

import (
	"sync/atomic"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	maxTakeBacks = 16384
	// Those of short intervals get only a part of the room, so that they crowd out no reward.
	maxShortTakeBacks = maxTakeBacks / 4
	shortTakeBack     = time.Minute
	// unknownRuleSpan stands in for the interval of a definition that the copy lacks.
	unknownRuleSpan = 10 * time.Minute

	// A check can reach the store after its take-back, so that is repeated, each time
	// after four times the wait.
	firstTakeBackRepeat = 250 * time.Millisecond
	lastTakeBackRepeat  = 64 * time.Second
)

// takeBacks counts those that are queued or will be repeated.
type takeBacks struct {
	count atomic.Int32
	// unanswered counts those that have not reached the cluster once.
	unanswered atomic.Int32
	full       problemLog
}

// A takeBack undoes the interval that a call may have opened before the client gave it up.
type takeBack struct {
	client  *Client
	request *api.TakeBack
	// expires is when the interval has closed anyway.
	expires time.Time
	// repeatIn is the wait before the latest repeat, and 0 until the first answer.
	repeatIn time.Duration
}

// takeBack does not wait. call has the id under which it was sent.
func (c *Client) takeBack(call *registry.Call) {
	span := unknownRuleSpan
	if def := c.mirror.definition(call.RPCID); def != nil {
		span = time.Duration(def.MinIntervalMS*int64(max(def.Burst, 1))+def.ToleranceMS) * time.Millisecond
	}
	if span == 0 {
		return
	}
	limit := int32(maxTakeBacks)
	if span < shortTakeBack {
		limit = maxShortTakeBacks
	}
	if c.takeBacks.count.Add(1) > limit {
		c.takeBacks.count.Add(-1)
		if c.takeBacks.full.isNew("full") {
			c.log.Warn("too many calls were given up; some may keep their intervals", "shard", c.config.Shard)
		}
		return
	}
	c.takeBacks.unanswered.Add(1)
	c.batcher.add(&takeBack{
		client: c,
		request: &api.TakeBack{
			RpcId: call.RPCID, Identity: call.Sender.Identity, TargetId: call.Target.ID, Method: call.Method, CallId: call.CallID,
		},
		// The packer may go on sending the call for a timeout.
		expires: time.Now().Add(c.config.Timeout).Add(span),
	})
}

func (t *takeBack) addTo(b *batch) {
	if time.Now().After(t.expires) {
		t.finish()
		return
	}
	b.request.TakeBacks = append(b.request.TakeBacks, t.request)
	b.takeBacks = append(b.takeBacks, t)
}

func (t *takeBack) failed(err *api.Error) (again bool) {
	if isMalformed(err) {
		t.finish()
		return false
	}
	return true
}

func (t *takeBack) answered() {
	if t.repeatIn == 0 {
		t.client.takeBacks.unanswered.Add(-1)
	}
	t.repeatIn = max(4*t.repeatIn, firstTakeBackRepeat)
	if t.repeatIn > lastTakeBackRepeat || time.Until(t.expires) < t.repeatIn {
		t.finish()
		return
	}
	t.client.batcher.addAfter(t.repeatIn, t)
}

func (t *takeBack) finish() {
	if t.repeatIn == 0 {
		t.client.takeBacks.unanswered.Add(-1)
	}
	if t.client.takeBacks.count.Add(-1) == 0 {
		t.client.takeBacks.full.isNew("")
	}
}

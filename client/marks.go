package client

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
)

// SendOnce calls send unless the module's one-time data has been sent to this
// player already, by any shard, or the stay is over. If send fails, the mark is
// taken back and that error returned.
func (c *Client) SendOnce(ctx context.Context, stay Stay, module string, send func() error) (sent bool, err error) {
	claim, err := c.Claim(ctx, stay, module)
	if err == nil && !claim.Won {
		return false, nil
	}
	if err == nil {
		if err = send(); err == nil {
			return true, nil
		}
	}
	// A claim that went unanswered may have been won as well.
	c.releaseInTime(ctx, claim)
	return false, err
}

// releaseInTime takes a mark back even if ctx has ended, but waits for that no longer
// than its deadline.
func (c *Client) releaseInTime(ctx context.Context, claim Claim) {
	released := make(chan struct{})
	go func() {
		defer close(released)
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.config.NodeTimeout)
		defer cancel()
		if err := c.Release(cleanup, claim); err != nil {
			c.log.Warn("could not take back a mark", "identity", claim.stay.Identity, "module", claim.module, "because", err)
		}
	}()
	var late <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		late = time.After(time.Until(deadline))
	}
	select {
	case <-released:
	case <-late:
	}
}

// Claim is the answer to [Client.Claim].
type Claim struct {
	// Won is true for exactly one of all who claim a mark. The winner must send.
	Won bool
	// Stale says that the stay is over.
	Stale bool

	stay       Stay
	module, id string
}

// Claim asks whether to send a module's one-time data and marks it sent, in one step.
func (c *Client) Claim(ctx context.Context, stay Stay, module string) (Claim, error) {
	claim := Claim{stay: stay, module: module, id: c.newID()}
	if err := stay.check("module", module); err != nil {
		return claim, err
	}
	reply, err := unary(ctx, c, api.ShardwardenClient.Claim, &api.ClaimRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Module: module, ClaimId: claim.id, RequestId: c.newID(),
	})
	claim.Won, claim.Stale = reply.GetSend(), reply.GetStale()
	return claim, err
}

// Release takes back the mark that claim won, after a failed send.
func (c *Client) Release(ctx context.Context, claim Claim) error {
	if err := claim.stay.check("module", claim.module); err != nil {
		return err
	}
	_, err := unary(ctx, c, api.ShardwardenClient.Release, &api.ReleaseRequest{
		Shard: c.config.Shard, Identity: claim.stay.Identity, Connection: claim.stay.Connection, Module: claim.module, ClaimId: claim.id, RequestId: c.newID(),
	})
	return err
}

// Unmark takes back a mark however it was set, as after a failed send of a
// module that [Client.Connect] claimed.
func (c *Client) Unmark(ctx context.Context, stay Stay, module string) error {
	return c.Release(ctx, Claim{stay: stay, module: module})
}

// ShouldSend reports whether a module's one-time data has yet to be sent. It is
// false for a stay that is over. Two callers may both hear true; [Client.Claim]
// has one winner.
func (c *Client) ShouldSend(ctx context.Context, stay Stay, module string) (bool, error) {
	if err := stay.check("module", module); err != nil {
		return false, err
	}
	reply, err := unary(ctx, c, api.ShardwardenClient.ShouldSend, &api.ShouldSendRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Module: module,
	})
	return reply.GetSend(), err
}

// MarkSent records that a module's one-time data was sent. It does nothing for a
// stay that is over.
func (c *Client) MarkSent(ctx context.Context, stay Stay, module string) error {
	if err := stay.check("module", module); err != nil {
		return err
	}
	_, err := unary(ctx, c, api.ShardwardenClient.MarkSent, &api.MarkSentRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Module: module, RequestId: c.newID(),
	})
	return err
}

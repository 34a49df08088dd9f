package client

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
)

// SendOnce sends a module's one-time data, such as its configuration, to a player. It calls
// send unless any shard has sent the data to this player already, or the stay is over.
//
// The cluster remembers the send with a mark. If send fails, SendOnce removes the mark again
// and returns that error.
func (c *Client) SendOnce(ctx context.Context, stay Stay, module string, send func() error) (sent bool, err error) {
	claim, err := c.Claim(ctx, stay, module)
	if err != nil {
		c.releaseAfterFailure(ctx, claim) // a claim without an answer may have been won
		return false, err
	}
	if !claim.Won {
		return false, nil
	}
	if err := send(); err != nil {
		c.releaseAfterFailure(ctx, claim)
		return false, err
	}
	return true, nil
}

// releaseAfterFailure removes a mark even if ctx has ended. It waits for that only until the
// deadline of ctx, and then leaves it to the background.
func (c *Client) releaseAfterFailure(ctx context.Context, claim Claim) {
	released := make(chan struct{})
	go func() {
		defer close(released)
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.config.NodeTimeout)
		defer cancel()
		if err := c.Release(cleanup, claim); err != nil {
			c.config.Logger.Warn("could not take back a mark", "identity", claim.stay.Identity, "module", claim.module, "because", err)
		}
	}()
	var expired <-chan time.Time
	if deadline, ok := ctx.Deadline(); ok {
		expired = time.After(time.Until(deadline))
	}
	select {
	case <-released:
	case <-expired:
	}
}

// Claim is the answer to [Client.Claim].
type Claim struct {
	// Won is true for exactly one of all who claim a mark. The winner must send the data.
	Won bool
	// Stale says that the stay is over.
	Stale bool

	stay       Stay
	module, id string
}

// Claim asks whether to send a module's one-time data, and marks it as sent in the same step.
func (c *Client) Claim(ctx context.Context, stay Stay, module string) (Claim, error) {
	claim := Claim{stay: stay, module: module, id: c.ids.Next()}
	if err := stay.validate("module", module); err != nil {
		return claim, err
	}
	reply, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.Claim, &api.ClaimRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Module: module, ClaimId: claim.id, RequestId: c.ids.Next(),
	})
	claim.Won = reply.GetSend()
	claim.Stale = reply.GetStale()
	return claim, err
}

// Release removes the mark that claim has won. Call it if the data could not be sent.
func (c *Client) Release(ctx context.Context, claim Claim) error {
	if err := claim.stay.validate("module", claim.module); err != nil {
		return err
	}
	_, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.Release, &api.ReleaseRequest{
		Shard: c.config.Shard, Identity: claim.stay.Identity, Connection: claim.stay.Connection, Module: claim.module, ClaimId: claim.id, RequestId: c.ids.Next(),
	})
	return err
}

// Unmark removes a mark, however it was set. Call it if the data of a module in
// [Arrival.Send] could not be sent.
func (c *Client) Unmark(ctx context.Context, stay Stay, module string) error {
	return c.Release(ctx, Claim{stay: stay, module: module})
}

// ShouldSend reports whether a module's one-time data has yet to be sent. It is false for a
// stay that is over. Two callers may both get true, whereas [Client.Claim] has one winner.
func (c *Client) ShouldSend(ctx context.Context, stay Stay, module string) (bool, error) {
	if err := stay.validate("module", module); err != nil {
		return false, err
	}
	reply, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.ShouldSend, &api.ShouldSendRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Module: module,
	})
	return reply.GetSend(), err
}

// MarkSent records that a module's one-time data was sent. It does nothing for a stay that
// is over.
func (c *Client) MarkSent(ctx context.Context, stay Stay, module string) error {
	if err := stay.validate("module", module); err != nil {
		return err
	}
	_, err := failover.Call(ctx, c.nodes, api.ShardwardenClient.MarkSent, &api.MarkSentRequest{
		Shard: c.config.Shard, Identity: stay.Identity, Connection: stay.Connection, Module: module, RequestId: c.ids.Next(),
	})
	return err
}

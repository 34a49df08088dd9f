package client

import (
	"context"
	"runtime"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// This many of the largest whole calls stay under a node's 4 MiB.
	callsPerParcel = 128
	callsPerFrame  = 256

	framesInFlight = 3
	maxParcels     = 16384
)

// A packer puts the calls of all callers that wait at the same moment into one
// frame. There is no timer: a lone call leaves at once.
type packer struct {
	queue chan *parcel
}

// A parcel is one caller's calls.
type parcel struct {
	ctx      context.Context //nolint:containedctx // tells whether the caller still waits
	queuedAt time.Time
	calls    []api.PassedCall

	done     chan struct{}
	verdicts []*api.Verdict
	err      error
}

func (p *packer) init() {
	p.queue = make(chan *parcel, maxParcels)
}

func (c *Client) sendPacked(ctx context.Context, calls []*registry.Call) ([]*api.Verdict, error) {
	p := &parcel{ctx: ctx, queuedAt: time.Now(), calls: make([]api.PassedCall, len(calls)), done: make(chan struct{})}
	for i, call := range calls {
		p.calls[i] = api.PassedCall{RpcId: call.RPCID, Identity: call.Sender.Identity, TargetId: call.Target.ID, CallId: c.callID(call)}
	}
	select {
	case c.packer.queue <- p:
	default:
		return nil, api.Errorf(api.CodeUnavailable, "%d checks are waiting already", maxParcels)
	}
	select {
	case <-p.done:
		return p.verdicts, p.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.life.Done():
		return nil, errClosed()
	}
}

// packChecks runs the senders. They take turns at the queue, so that one fills
// its frame before the next begins.
func (c *Client) packChecks() {
	turn := make(chan struct{}, 1)
	for range framesInFlight {
		c.tasks.Go(func() {
			for c.life.Err() == nil {
				turn <- struct{}{}
				parcels, calls := c.gather()
				<-turn
				if len(parcels) > 0 {
					c.sendFrame(parcels, calls)
				}
			}
		})
	}
}

func (c *Client) gather() (parcels []*parcel, calls []*api.PassedCall) {
	var next *parcel
	select {
	case next = <-c.packer.queue:
	case <-c.life.Done():
		return nil, nil
	}
	// Callers that the last reply has just woken are about to ask again.
	runtime.Gosched()
	parcels, calls = make([]*parcel, 0, 1+len(c.packer.queue)), make([]*api.PassedCall, 0, 1+len(c.packer.queue))
	for now := time.Now(); ; {
		switch {
		case next.ctx.Err() != nil: // its caller has heard "unavailable", so it must open no interval
		case now.Sub(next.queuedAt) >= c.config.Timeout:
			next.err = api.Errorf(api.CodeUnavailable, "earlier checks went unanswered for %v", c.config.Timeout)
			close(next.done)
		default:
			parcels = append(parcels, next)
			for i := range next.calls {
				calls = append(calls, &next.calls[i])
			}
		}
		if len(calls) >= callsPerFrame {
			return parcels, calls
		}
		select {
		case next = <-c.packer.queue:
		default:
			return parcels, calls
		}
	}
}

func (c *Client) sendFrame(parcels []*parcel, calls []*api.PassedCall) {
	// The oldest deadline holds, so that no caller waits beyond its own.
	ctx, cancel := context.WithDeadline(c.life, parcels[0].queuedAt.Add(c.config.Timeout))
	defer cancel()
	verdicts, err := retry(ctx, c, c.config.NodeTimeout, func(ctx context.Context, node *link) ([]*api.Verdict, error) {
		return node.check(ctx, c, calls)
	})
	for _, p := range parcels {
		if p.err = err; err == nil {
			p.verdicts, verdicts = verdicts[:len(p.calls)], verdicts[len(p.calls):]
		}
		close(p.done)
	}
}

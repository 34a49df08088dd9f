package relay

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

const (
	batchesPerTrip = 256
	forwardsAtOnce = 8
)

// dispatch posts an outbox under one name, and gives each target its outcome.
func (r *Relay) dispatch(ctx context.Context, kind inbox.Kind, name string, all outbox) error {
	var held []*outgoing
	for rest := all.list; len(rest) > 0; {
		batches := nextBatches(kind, name, rest)
		taken, err := r.post(ctx, batches...)
		if err != nil {
			return err
		}
		for i, out := range rest[:len(batches)] {
			if out.box.IsInbox() {
				out.setOutcomes(taken[i], OutcomeQueued)
			} else {
				out.setOutcomes(taken[i], OutcomeHeld)
				held = append(held, out)
			}
		}
		rest = rest[len(batches):]
	}
	return r.forwardIfConnected(ctx, held)
}

// nextBatches encodes as much of pending as one round trip should carry.
func nextBatches(kind inbox.Kind, name string, pending []*outgoing) (batches []inbox.Batch) {
	bytes := 0
	for _, out := range pending[:min(len(pending), batchesPerTrip)] {
		messages := make([]inbox.Message, len(out.copies))
		for i, c := range out.copies {
			messages[i] = inbox.Message{Body: c.encode(), TTL: c.ttl}
			bytes += len(messages[i].Body)
		}
		batches = append(batches, inbox.Batch{Box: out.box, Kind: kind, Name: name, Messages: messages})
		if bytes >= bytesPerTrip {
			break
		}
	}
	return batches
}

// setOutcomes gives the outcome to the copies that the box took, and OutcomeFull to the rest.
func (o *outgoing) setOutcomes(taken int, outcome string) {
	for i, c := range o.copies {
		if i >= taken {
			outcome = OutcomeFull
		}
		for _, target := range c.targets {
			target.Outcome = outcome
		}
	}
}

// forwardIfConnected locates players again after messages were held for them. A connect
// checks the player's box after it has taken effect, so one of the two always sees what the
// other did.
func (r *Relay) forwardIfConnected(ctx context.Context, held []*outgoing) error {
	if len(held) == 0 {
		return nil
	}
	identities := make([]string, len(held))
	for i, out := range held {
		identities[i] = out.box.Owner()
	}
	locations, err := r.Players.Locate(ctx, identities...)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(forwardsAtOnce)
	for i, at := range locations {
		if at.Holder == "" || at.InTransit {
			continue
		}
		group.Go(func() error {
			got, err := r.forward(ctx, identities[i], false)
			for _, c := range held[i].copies {
				target := c.targets[0]
				if got == emptied && target.GetOutcome() == OutcomeHeld && !c.handedBackBy(at) {
					target.Outcome = OutcomeQueued
					target.Shard = at.Holder
				}
			}
			return err
		})
	}
	return group.Wait()
}

package relay

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

const (
	parcelsPerWave = 256
	forwardsAtOnce = 8
)

// dispatch posts the piles under one name, and gives each target its outcome.
func (r *Relay) dispatch(ctx context.Context, name string, all piles) error {
	var held []*pile
	for rest := all.list; len(rest) > 0; {
		batches := nextWave(name, rest)
		taken, err := r.post(ctx, batches...)
		if err != nil {
			return err
		}
		for i, pile := range rest[:len(batches)] {
			pile.settle(0, Queued)
			if !pile.box.IsInbox() {
				pile.settle(0, Held)
				held = append(held, pile)
			}
			pile.settle(taken[i], Full)
		}
		rest = rest[len(batches):]
	}
	return r.forwardLanded(ctx, held)
}

// nextWave seals as many piles as one round trip should carry.
func nextWave(name string, piles []*pile) (batches []inbox.Batch) {
	bytes := 0
	for _, pile := range piles[:min(len(piles), parcelsPerWave)] {
		messages := make([]inbox.Message, len(pile.copies))
		for i, c := range pile.copies {
			messages[i] = inbox.Message{Body: c.seal(), TTL: c.ttl}
			bytes += len(messages[i].Body)
		}
		if batches = append(batches, inbox.Batch{Box: pile.box, Name: name, Messages: messages}); bytes >= waveBytes {
			break
		}
	}
	return batches
}

// settle gives the copies from the first on an outcome.
func (p *pile) settle(first int, outcome string) {
	for _, c := range p.copies[min(first, len(p.copies)):] {
		for _, target := range c.targets {
			target.Outcome = outcome
		}
	}
}

// forwardLanded looks again after messages were held. A connect looks into the box
// after it has taken effect, so one of the two always sees the other's work.
func (r *Relay) forwardLanded(ctx context.Context, held []*pile) error {
	if len(held) == 0 {
		return nil
	}
	identities := make([]string, len(held))
	for i, pile := range held {
		identities[i] = pile.box.Owner()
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
				if target := c.targets[0]; got == emptied && target.GetOutcome() == Held {
					target.Outcome, target.Shard = Queued, at.Holder
				}
			}
			return err
		})
	}
	return group.Wait()
}

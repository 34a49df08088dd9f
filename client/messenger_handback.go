package client

import (
	"context"
	"fmt"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client/internal/failover"
	"github.com/shardwarden/shardwarden/client/internal/retry"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
)

// maxHandBackIdentities bounds a request of several hand-backs. A node takes copies of the
// largest payload for sending.MaxList identities, so one hand-back alone always fits.
const maxHandBackIdentities = sending.MaxList / 2

// handBackFaults has the outcomes of a hand-back with which the message is lost.
var handBackFaults = map[string]Fault{"full": ErrFull, "too_many_hops": ErrTooManyHops}

// A handBack returns a delivery to the cluster, for players who have left. It keeps its page
// from being acknowledged: until the message has been routed again, the inbox has its only copy.
type handBack struct {
	*delivery
	identities []string
}

func (in *inbox) addHandBack(d *delivery, identities []string) {
	d.page.refs.Add(1)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.handBacks = append(in.handBacks, handBack{d, identities})
	in.handBackAdded.Notify()
}

// nextHandBacks returns as many as fit into a request. They stay queued until finishHandBacks.
func (in *inbox) nextHandBacks() []handBack {
	in.mu.Lock()
	defer in.mu.Unlock()
	var count, identities int
	for _, next := range in.handBacks {
		identities += len(next.identities)
		if count > 0 && identities > maxHandBackIdentities {
			break
		}
		count++
	}
	return in.handBacks[:count:count]
}

func (in *inbox) finishHandBacks(batch []handBack) {
	for _, one := range batch {
		in.release(one.page)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.handBacks = in.handBacks[len(batch):]
	if len(in.handBacks) == 0 {
		in.handBacks = nil
	}
	in.handBackDone.Notify()
}

func (m *Messenger) waitForHandBacks() {
	ctx, cancel := m.untilSuperseded(m.life)
	defer cancel()
	m.inbox.handBackDone.WaitUntil(ctx, func() bool { return len(m.inbox.nextHandBacks()) == 0 })
}

func (m *Messenger) runHandBacks() {
	ctx, cancel := m.untilSuperseded(m.life)
	defer cancel()
	for ctx.Err() == nil && !m.client.isSuperseded() {
		batch := m.inbox.nextHandBacks()
		if len(batch) == 0 {
			m.inbox.handBackAdded.Wait(ctx)
			continue
		}
		outcomes, err := m.sendHandBacks(ctx, batch)
		if err != nil && !retry.IsMalformed(err) {
			return // ctx has ended, and the inbox keeps the messages
		}
		m.recordHandBacks(batch, outcomes, err)
		m.inbox.finishHandBacks(batch)
	}
}

// sendHandBacks tries until a node answers or ctx ends. It gives up only a request that no
// node will ever take.
func (m *Messenger) sendHandBacks(ctx context.Context, batch []handBack) (outcomes []string, _ error) {
	request := &api.HandBackRequest{Shard: m.client.config.Shard}
	for _, one := range batch {
		request.Returns = append(request.Returns, &api.Return{Cursor: one.GetCursor(), Identities: one.identities})
	}
	backoff := retry.Backoff{Initial: retry.MaxDelay}
	for {
		reply, err := failover.Call(ctx, m.client.nodes, api.ShardwardenClient.HandBack, request)
		if err == nil || retry.IsMalformed(err) {
			return reply.GetOutcomes(), err
		}
		waited := backoff.Wait(ctx)
		if !waited {
			return nil, err
		}
		m.warn("cannot hand messages back", err)
	}
}

// recordHandBacks takes an outcome for each identity of the batch, or else an error.
func (m *Messenger) recordHandBacks(batch []handBack, outcomes []string, err error) {
	for _, one := range batch {
		if err != nil {
			m.fail(one.errorOf(ErrRefused, err))
			continue
		}
		count := min(len(one.identities), len(outcomes))
		for i, outcome := range outcomes[:count] {
			m.handedBack.Add(1)
			if fault, lost := handBackFaults[outcome]; lost {
				m.fail(one.errorOf(fault, fmt.Errorf("it could not follow %q", one.identities[i])))
			}
		}
		outcomes = outcomes[count:]
	}
}

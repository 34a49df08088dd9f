package client

import (
	"context"
	"fmt"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
)

// A handedBack keeps its page from being acknowledged: until the cluster has routed
// the message again, the inbox holds its only copy.
type handedBack struct {
	*arrival
	identities []string
}

func (in *inbox) handBack(a *arrival, identities []string) {
	a.page.open.Add(1)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.returns = append(in.returns, handedBack{a, identities})
	in.returning.raise()
}

// nextReturns leaves them in the list until dropReturns. A request may always have
// one return, and copies of the largest payload for sending.MaxList identities.
func (in *inbox) nextReturns() []handedBack {
	in.mu.Lock()
	defer in.mu.Unlock()
	count := 0
	for identities := 0; count < len(in.returns); count++ {
		if identities += len(in.returns[count].identities); count > 0 && identities > sending.MaxList/2 {
			break
		}
	}
	return in.returns[:count:count]
}

func (in *inbox) dropReturns(count int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.returns = in.returns[count:]; len(in.returns) == 0 {
		in.returns = nil
	}
	in.returned.raise()
}

func (m *Messenger) awaitReturns() {
	ctx, cancel := m.whileOwner(m.life)
	defer cancel()
	for len(m.inbox.nextReturns()) > 0 && m.inbox.returned.await(ctx) { //nolint:revive // the condition is the work
	}
}

func (m *Messenger) keepHandingBack() {
	ctx, cancel := m.whileOwner(m.life)
	defer cancel()
	for m.inbox.returning.await(ctx) {
		for returns := m.inbox.nextReturns(); len(returns) > 0; returns = m.inbox.nextReturns() {
			if m.client.isSuperseded() || !m.handBack(ctx, returns) {
				return
			}
			for _, one := range returns {
				m.inbox.release(one.page)
			}
			m.inbox.dropReturns(len(returns))
		}
	}
}

// handBack tries until a node answers, and reports false if ctx ends first.
func (m *Messenger) handBack(ctx context.Context, returns []handedBack) bool {
	request := &api.HandBackRequest{Shard: m.client.config.Shard}
	for _, one := range returns {
		request.Returns = append(request.Returns, &api.Return{Cursor: one.GetCursor(), Identities: one.identities})
	}
	reply, err := unary(ctx, m.client, api.ShardwardenClient.HandBack, request)
	// Only a request that no node will ever take is given up.
	for err != nil && !isMalformed(err) {
		if !pause(ctx, maxPause) {
			return false
		}
		m.warn("cannot hand messages back", err)
		reply, err = unary(ctx, m.client, api.ShardwardenClient.HandBack, request)
	}
	outcomes := reply.GetOutcomes()
	for _, one := range returns {
		if err != nil {
			_ = m.fail(one.errorOf(ErrRefused, err))
		}
		for _, identity := range one.identities[:min(len(one.identities), len(outcomes))] {
			m.handedBack.Add(1)
			if fault := lostBy[outcomes[0]]; fault != "" {
				_ = m.fail(one.errorOf(fault, fmt.Errorf("it could not follow %q", identity)))
			}
			outcomes = outcomes[1:]
		}
	}
	return true
}

var lostBy = map[string]Fault{"full": ErrFull, "too_many_hops": ErrTooManyHops}

func isMalformed(err error) bool {
	code := api.AsError(err).GetCode()
	return code == api.CodeInvalidArgument || code == api.CodeLimitExceeded
}

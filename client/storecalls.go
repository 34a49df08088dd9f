package client

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/internal/shared/intervals"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// rememberFor is the longest that the store's refusal of a key is repeated without asking.
	rememberFor = time.Second
	// spareCalls of one key may be under way beyond those that its rule could accept.
	spareCalls = 3
	// maxStoreKeys of one player are tracked. Calls of further keys simply go to the store.
	maxStoreKeys = 1024
)

// A storeKey keeps a flood of calls whose interval the store decides from leaving the
// shard. It exists while calls are under way, and a moment longer after a refusal.
type storeKey struct {
	underWay int
	// busySince is when underWay last rose from 0.
	busySince time.Time
	// The store has said to retry at retryAt. That is repeated until refuseUntil.
	retryAt, refuseUntil time.Time
	// cleanup is set while a timer is due to remove the key.
	cleanup bool
}

// A storeTicket goes with a joined player's call to the store. Call answered once.
type storeTicket struct {
	player *Player
	// unknown says that only a node knows the definition.
	unknown bool
	key     intervals.Key
	// state is nil if the key is not tracked.
	state    *storeKey
	sent     time.Time
	lastLift int64
}

// check is Client.Check for a joined player.
func (p *Player) check(ctx context.Context, call *registry.Call, verdict *Verdict) {
	ticket, mustAsk := p.prepare(call, verdict)
	if mustAsk {
		p.client.askOne(ctx, call, ticket.unknown, verdict)
		ticket.answered(verdict)
	}
}

// prepare fills in verdict, or returns a ticket with which to ask the store.
func (p *Player) prepare(call *registry.Call, verdict *Verdict) (_ storeTicket, mustAsk bool) {
	rules := p.judge(call, verdict)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.decide(rules, call, verdict) {
		return storeTicket{}, false
	}
	return p.ticketFor(rules.def, call, verdict)
}

// ticketFor is prepare for a call that decide has left open. It needs the lock.
func (p *Player) ticketFor(def *registry.Definition, call *registry.Call, verdict *Verdict) (_ storeTicket, mustAsk bool) {
	ticket := storeTicket{player: p, unknown: def == nil, sent: time.Now(), lastLift: p.lastLift}
	if def == nil {
		return ticket, true
	}
	setKey(&ticket.key, def, call)
	state := p.store[ticket.key]
	switch {
	case state == nil && len(p.store) >= maxStoreKeys:
		return ticket, true
	case state == nil:
		state = &storeKey{}
		if p.store == nil {
			p.store = map[intervals.Key]*storeKey{}
		}
		p.store[ticket.key] = state
	case p.refuseFlood(state, def, call, &ticket, verdict):
		return storeTicket{}, false
	}
	if state.underWay == 0 {
		state.busySince = ticket.sent
	}
	state.underWay++
	ticket.state = state
	return ticket, true
}

// refuseFlood reports whether the store would refuse the call, as far as is known here.
func (p *Player) refuseFlood(state *storeKey, def *registry.Definition, call *registry.Call, ticket *storeTicket, verdict *Verdict) bool {
	now := ticket.sent
	// A call with an id may be the retry of one that was accepted.
	mayBeRetry := call.CallID != ""
	if now.Before(state.refuseUntil) && !mayBeRetry {
		p.limit(def, &ticket.key, state.retryAt.Sub(now), verdict)
		return true
	}
	interval := time.Duration(def.MinIntervalMS) * time.Millisecond
	acceptable := int(max(def.Burst, 1)) + int(now.Sub(state.busySince)/interval)
	switch {
	case state.underWay < acceptable+spareCalls:
		return false
	case mayBeRetry:
		p.refuseForRoom(def, call.RPCID, verdict)
	default:
		p.limit(def, &ticket.key, min(interval, rememberFor), verdict)
	}
	return true
}

// refuseForRoom turns away a call that should have gone to the store. def may be nil.
func (p *Player) refuseForRoom(def *registry.Definition, rpcID int32, verdict *Verdict) {
	verdict.local = localFacts{player: p}
	p.refuse(def, rpcID, registry.Unavailable, verdict)
}

func (t *storeTicket) answered(verdict *Verdict) {
	if t.state == nil {
		return
	}
	p := t.player
	p.mu.Lock()
	defer p.mu.Unlock()
	t.state.underWay--
	enforced := verdict.Enforced()
	if enforced.Reason == registry.RateLimited && t.lastLift == p.lastLift {
		// The store judged the call after it was sent, and rounded the time up. So
		// refuseUntil is never late.
		now := time.Now()
		t.state.retryAt = now.Add(enforced.RetryAfter)
		t.state.refuseUntil = t.sent.Add(enforced.RetryAfter - time.Millisecond)
		if limit := now.Add(rememberFor); limit.Before(t.state.refuseUntil) {
			t.state.refuseUntil = limit
		}
	}
	p.dropIfIdle(t.key, t.state)
}

// dropIfIdle removes a key now, or when its refusal is forgotten. It needs the lock.
func (p *Player) dropIfIdle(key intervals.Key, state *storeKey) {
	if state.underWay > 0 || state.cleanup {
		return
	}
	left := time.Until(state.refuseUntil)
	if left > 0 {
		state.cleanup = true
		time.AfterFunc(left, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			state.cleanup = false
			p.dropIfIdle(key, state)
		})
		return
	}
	delete(p.store, key)
	if len(p.store) == 0 {
		p.store = nil
	}
}

// forgetRefusals has the next call of each key ask the store again. It needs the lock.
func (p *Player) forgetRefusals() {
	for _, state := range p.store {
		state.refuseUntil = time.Time{}
	}
}

// release is for a call that did not go to the store after all. It needs the lock.
func (t *storeTicket) release() {
	if t.state != nil {
		t.state.underWay--
		t.player.dropIfIdle(t.key, t.state)
	}
}

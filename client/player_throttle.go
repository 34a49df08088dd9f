package client

import (
	"time"

	"github.com/shardwarden/shardwarden/internal/shared/intervals"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// maxRefusalCache is the longest that the store's refusal of a key is repeated without asking.
	maxRefusalCache = time.Second
	// spareCalls of one key may be in flight beyond those that its rule could accept.
	spareCalls = 3
	// A player has up to maxThrottles. Calls of further keys go to the store unthrottled.
	maxThrottles = 1024
)

// A throttle keeps a joined player's flood of calls from leaving the shard, for one key whose
// interval the store decides. It exists while calls are in flight, and a moment longer after
// a refusal. The player's lock guards it.
type throttle struct {
	inFlight int
	// busySince is when inFlight last rose from 0.
	busySince time.Time
	// The store has said to retry at retryAt. The shard repeats that until refuseUntil.
	retryAt, refuseUntil time.Time
	// hasTimer is set while a timer is due to remove the throttle.
	hasTimer bool
}

// A storeCall is a joined player's call on its way to the store. Call answered or cancel once.
type storeCall struct {
	player *Player
	// unknownID says that only a node knows the definition.
	unknownID bool
	key       intervals.Key
	// throttle is nil if the key has none.
	throttle *throttle
	sent     time.Time
	lastLift int64
}

// decideOrThrottle fills in verdict, unless the store must be asked.
func (p *Player) decideOrThrottle(call *registry.Call, verdict *Verdict) (_ storeCall, needsStore bool) {
	facts := p.runStatelessRules(call, verdict)
	p.mu.Lock()
	defer p.mu.Unlock()
	decided := p.decide(facts, call, verdict)
	if decided {
		return storeCall{}, false
	}
	return p.beginStoreCall(facts.def, call, verdict)
}

// beginStoreCall takes a call that decide has left open. It refuses the call if that is part
// of a flood, and otherwise counts it as in flight. It needs the lock.
func (p *Player) beginStoreCall(def *registry.Definition, call *registry.Call, verdict *Verdict) (_ storeCall, needsStore bool) {
	pending := storeCall{player: p, unknownID: def == nil, sent: time.Now(), lastLift: p.lastLift}
	if def == nil {
		return pending, true
	}
	setKey(&pending.key, def, call)
	pending.throttle = p.throttles[pending.key]
	if pending.throttle != nil {
		refused := pending.refuseIfFlooding(def, call, verdict)
		if refused {
			return storeCall{}, false
		}
	} else {
		if len(p.throttles) >= maxThrottles {
			return pending, true
		}
		if p.throttles == nil {
			p.throttles = map[intervals.Key]*throttle{}
		}
		pending.throttle = &throttle{}
		p.throttles[pending.key] = pending.throttle
	}
	if pending.throttle.inFlight == 0 {
		pending.throttle.busySince = pending.sent
	}
	pending.throttle.inFlight++
	return pending, true
}

// refuseIfFlooding refuses a call that the store would refuse, as far as the shard can tell.
func (s *storeCall) refuseIfFlooding(def *registry.Definition, call *registry.Call, verdict *Verdict) (refused bool) {
	p := s.player
	t := s.throttle
	now := s.sent
	// A call with an id may be the retry of one that was accepted.
	mayBeRetry := call.CallID != ""
	if now.Before(t.refuseUntil) && !mayBeRetry {
		p.rateLimit(def, &s.key, t.retryAt.Sub(now), verdict)
		return true
	}
	interval := time.Duration(def.MinIntervalMS) * time.Millisecond
	acceptable := int(max(def.Burst, 1)) + int(now.Sub(t.busySince)/interval)
	if t.inFlight < acceptable+spareCalls {
		return false
	}
	if mayBeRetry {
		p.refuseAsUnavailable(def, call.RPCID, verdict)
	} else {
		p.rateLimit(def, &s.key, min(interval, maxRefusalCache), verdict)
	}
	return true
}

// refuseAsUnavailable turns away a call that should have gone to the store, because too many
// are waiting. def may be nil. It needs the lock.
func (p *Player) refuseAsUnavailable(def *registry.Definition, rpcID int32, verdict *Verdict) {
	verdict.refusal = refusal{player: p}
	p.refuseAndCount(def, rpcID, registry.Unavailable, verdict)
}

// answered takes the store's verdict, and remembers it if it is a refusal by the rate rule.
func (s *storeCall) answered(verdict *Verdict) {
	t := s.throttle
	if t == nil {
		return
	}
	p := s.player
	p.mu.Lock()
	defer p.mu.Unlock()
	t.inFlight--
	enforced := verdict.Enforced()
	if enforced.Reason == registry.RateLimited && s.lastLift == p.lastLift {
		now := time.Now()
		t.retryAt = now.Add(enforced.RetryAfter)
		// The store judged the call after it was sent, and rounded the time up by less than
		// a millisecond. So the shard never refuses for longer than the store would.
		t.refuseUntil = s.sent.Add(enforced.RetryAfter - time.Millisecond)
		if limit := now.Add(maxRefusalCache); limit.Before(t.refuseUntil) {
			t.refuseUntil = limit
		}
	}
	p.removeIfIdle(s.key, t)
}

// cancel is for a call that does not go to the store after all. It needs the player's lock.
func (s *storeCall) cancel() {
	if s.throttle != nil {
		s.throttle.inFlight--
		s.player.removeIfIdle(s.key, s.throttle)
	}
}

// removeIfIdle removes a throttle now, or once its refusal has expired. It needs the lock.
func (p *Player) removeIfIdle(key intervals.Key, t *throttle) {
	if t.inFlight > 0 || t.hasTimer {
		return
	}
	if left := time.Until(t.refuseUntil); left > 0 {
		t.hasTimer = true
		time.AfterFunc(left, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			t.hasTimer = false
			p.removeIfIdle(key, t)
		})
		return
	}
	delete(p.throttles, key)
	if len(p.throttles) == 0 {
		p.throttles = nil
	}
}

// forgetStoreRefusals has the next call of each key ask the store again. It needs the lock.
func (p *Player) forgetStoreRefusals() {
	for _, t := range p.throttles {
		t.refuseUntil = time.Time{}
	}
}

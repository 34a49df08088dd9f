package client

import (
	"hash/maphash"
	"math"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/intervals"
	"github.com/shardwarden/shardwarden/registry"
)

// arrivingRetry is the retry time of a call that came before the player's intervals did.
const arrivingRetry = 50 * time.Millisecond

// TryCheck judges one call of this player from memory, and never waits.
//
// If decided is false, the verdict means nothing: give the call to [Player.Submit]. That
// happens if the call has passed the stateless rules and the store decides its interval,
// or if its definition has rules that are newer than this library.
//
// Until [Player.Ready], calls that have an interval are refused as [registry.Arriving].
// After the stay has ended, every call is [registry.NotHolder]. An RPC id that the client's
// copy of the registry lacks is [registry.Unregistered].
//
// TryCheck allocates only when the player has more than four intervals open, and more than
// ever before in this stay. It keeps no reference to call, but may keep its strings.
func (p *Player) TryCheck(call *registry.Call) (verdict Verdict, decided bool) {
	facts := p.runStatelessRules(call, &verdict)
	p.mu.Lock()
	defer p.mu.Unlock()
	decided = p.decide(facts, call, &verdict)
	return verdict, decided
}

// callFacts is what can be found out about a call without the player's lock.
type callFacts struct {
	def *registry.Definition
	// needsNode says that the definition has rules that are newer than this library.
	needsNode bool
	// wrongSender says that the call's sender is another player.
	wrongSender bool
}

var identitySeed = maphash.MakeSeed()

func hashIdentity(identity string) uint32 {
	return uint32(maphash.String(identitySeed, identity)) //nolint:gosec // a hash
}

// runStatelessRules leaves the ruling in verdict if a rule fails. It decides and records
// nothing, and needs no lock.
func (p *Player) runStatelessRules(call *registry.Call, verdict *Verdict) callFacts {
	wrongSender := call.Sender.Identity != "" && hashIdentity(call.Sender.Identity) != p.identityHash
	def, registered := p.client.mirror.view.Load().definitions.Get(call.RPCID)
	ruling := registry.Judge(def, call)
	if ruling.Reason != "" {
		verdict.refusal.ruling = ruling
	}
	// The mirror keeps a nil definition for a registered RPC whose rules it does not understand.
	needsNode := registered && def == nil
	return callFacts{def: def, needsNode: needsNode, wrongSender: wrongSender}
}

// decide completes the verdict that runStatelessRules began, and counts it. It and the
// methods below need the player's lock.
func (p *Player) decide(facts callFacts, call *registry.Call, verdict *Verdict) (decided bool) {
	def := facts.def
	switch {
	case p.phase.isOver() || facts.wrongSender:
		p.refuseOutsideStay(call, verdict)
	case facts.needsNode:
		*verdict = Verdict{}
		return false
	case verdict.refusal.ruling.Reason != "":
		p.refuseAndCount(def, call.RPCID, verdict.refusal.ruling.Reason, verdict)
	case def.MinIntervalMS == 0:
		p.accept(def, verdict)
	case def.ClusterDecides():
		return false
	case p.phase == arriving:
		verdict.RetryAfter = arrivingRetry
		verdict.refusal = refusal{player: p, def: def}
		p.refuseAndCount(def, call.RPCID, registry.Arriving, verdict)
	default:
		p.applyRateRule(def, call, verdict)
	}
	return true
}

func (p *Player) applyRateRule(def *registry.Definition, call *registry.Call, verdict *Verdict) {
	var key intervals.Key
	setKey(&key, def, call)
	rule := intervals.Rule{
		Interval:  time.Duration(def.MinIntervalMS) * time.Millisecond,
		Tolerance: time.Duration(def.ToleranceMS) * time.Millisecond,
		Burst:     def.Burst,
		Tracked:   def.MinIntervalMS > writeBehindAboveMS,
	}
	outcome, retryAfter := p.table.Try(p.client.now(), &key, &rule, call.CallID)
	switch outcome {
	case intervals.Accepted:
		p.accept(def, verdict)
		if rule.Tracked {
			p.client.writeBehind.add(p)
		}
	case intervals.Limited:
		p.rateLimit(def, &key, retryAfter, verdict)
	case intervals.TooMany:
		verdict.refusal = refusal{player: p, def: def}
		p.refuseAndCount(def, def.ID, registry.TooManyIntervals, verdict)
	}
}

// setKey fills in an empty key with the interval that a call belongs to.
func setKey(key *intervals.Key, def *registry.Definition, call *registry.Call) {
	key.RPCID = def.ID
	key.Method = call.Method
	key.PerShard = def.RateScope == registry.ScopeShardTarget
	if def.RateScope != registry.ScopeIdentity {
		key.Target = call.Target.ID
	}
}

func (p *Player) accept(def *registry.Definition, verdict *Verdict) {
	verdict.Accepted = true
	verdict.Degraded = def.MinIntervalMS != 0 && (!p.confirmed || p.client.degraded.Load())
	p.client.recorder.Accepted(def.ID, 1)
}

func (p *Player) rateLimit(def *registry.Definition, key *intervals.Key, retryAfter time.Duration, verdict *Verdict) {
	verdict.RetryAfter = time.Duration(min(roundUpMS(retryAfter), math.MaxInt32)) * time.Millisecond
	verdict.refusal.player = p
	verdict.refusal.def = def
	verdict.refusal.target = key.Target
	verdict.refusal.method = key.Method
	p.refuseAndCount(def, def.ID, registry.RateLimited, verdict)
}

// refuseOutsideStay refuses a call that this stay may not judge: the stay never began, it
// has ended, or the call is another player's.
func (p *Player) refuseOutsideStay(call *registry.Call, verdict *Verdict) {
	reason := registry.InvalidCall
	switch p.phase {
	case rejected:
		verdict.refusal = refusal{text: api.AsError(p.err).GetMessage()}
	case ended:
		reason = registry.NotHolder
		verdict.refusal = refusal{player: p}
	default:
		verdict.refusal = refusal{player: p, target: call.Sender.Identity}
	}
	p.refuseAndCount(nil, call.RPCID, reason, verdict)
}

// refuseAndCount completes a refusal, and counts it inside the player without allocating.
// It reaches the log and the history later: see pendingRefusals. def may be nil.
func (p *Player) refuseAndCount(def *registry.Definition, rpcID int32, reason registry.Reason, verdict *Verdict) {
	verdict.refuse(reason, def.Shadows(reason))
	kind := &p.refusedKind
	switch {
	case p.refusedCount == 0:
		*kind = verdict.kind(rpcID)
		p.refusedCount = 1
		p.firstRefusal = *verdict
		p.client.pendingRefusals.players.add(p, &p.refusedLink)
	case kind.RPCID == rpcID && kind.Reason == string(reason) && kind.Shadow == verdict.Shadowed:
		p.refusedCount++
	default:
		p.client.countOverflow(p, rpcID, verdict)
	}
}

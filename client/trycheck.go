package client

import (
	"hash/maphash"
	"math"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/intervals"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

// arrivingRetry is the retry time of a call that came before the player's intervals.
const arrivingRetry = 50 * time.Millisecond

// TryCheck judges one received call of this player from memory. It never waits. It
// allocates only if the player has more intervals open than four, and than ever before
// in this stay. It keeps no reference to call, but may keep its strings.
//
// decided is false if the call has passed the stateless rules and the store decides its
// interval, or if its definition has rules from a later version. Give such a call to
// [Player.Submit].
//
// Until [Player.Ready], calls with an interval are [registry.Arriving]. Once the stay
// has ended, every call is [registry.NotHolder]. An id that the client's copy of the
// registry lacks is [registry.Unregistered].
func (p *Player) TryCheck(call *registry.Call) (verdict Verdict, decided bool) {
	rules := p.judge(call, &verdict)
	p.mu.Lock()
	defer p.mu.Unlock()
	decided = p.decide(rules, call, &verdict)
	return verdict, decided
}

// judged is what is known of a call before the player's lock is taken.
type judged struct {
	def *registry.Definition
	// needsNode says that the definition has rules from a later version.
	needsNode bool
	// fromOther says that the call's sender is another player.
	fromOther bool
}

var identitySeed = maphash.MakeSeed()

func hashIdentity(identity string) uint32 {
	return uint32(maphash.String(identitySeed, identity)) //nolint:gosec // a hash
}

// judge runs the stateless rules, and leaves the ruling of a refusal in verdict.
func (p *Player) judge(call *registry.Call, verdict *Verdict) judged {
	fromOther := call.Sender.Identity != "" && hashIdentity(call.Sender.Identity) != p.identityHash
	def, registered := p.client.mirror.view.Load().definitions.Get(call.RPCID)
	ruling := registry.Judge(def, call)
	if ruling.Reason != "" {
		verdict.ruling = ruling
	}
	return judged{def: def, needsNode: registered && def == nil, fromOther: fromOther}
}

// decide completes the verdict that judge began, and counts it. It needs the lock.
func (p *Player) decide(rules judged, call *registry.Call, verdict *Verdict) (decided bool) {
	def := rules.def
	switch {
	case p.phase >= ended || rules.fromOther:
		*verdict = Verdict{}
		p.refuseStranger(call, verdict)
	case rules.needsNode:
		*verdict = Verdict{}
		return false
	case verdict.ruling.Reason != "":
		p.refuse(def, call.RPCID, verdict.ruling.Reason, verdict)
	case def.MinIntervalMS == 0:
		p.accept(def, verdict)
	case def.ClusterDecides():
		return false
	case p.phase == arriving:
		verdict.RetryAfter = arrivingRetry
		verdict.local = localFacts{player: p, def: def}
		p.refuse(def, call.RPCID, registry.Arriving, verdict)
	default:
		p.applyRate(def, call, verdict)
	}
	return true
}

// refuseStranger refuses a call that is not this stay's to judge.
func (p *Player) refuseStranger(call *registry.Call, verdict *Verdict) {
	reason := registry.InvalidCall
	switch p.phase {
	case rejected:
		verdict.message = api.AsError(p.err).GetMessage()
	case ended:
		reason = registry.NotHolder
		verdict.local = localFacts{player: p}
	default:
		verdict.local = localFacts{player: p, target: call.Sender.Identity}
	}
	p.refuse(nil, call.RPCID, reason, verdict)
}

func (p *Player) applyRate(def *registry.Definition, call *registry.Call, verdict *Verdict) {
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
			p.client.writeBehind.note(p)
		}
	case intervals.Limited:
		p.limit(def, &key, retryAfter, verdict)
	case intervals.TooMany:
		verdict.local = localFacts{player: p, def: def}
		p.refuse(def, def.ID, registry.TooManyIntervals, verdict)
	}
}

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
	p.client.reporter.tally.Count(tally.Verdict{RPCID: def.ID}, 1)
}

func (p *Player) limit(def *registry.Definition, key *intervals.Key, retryAfter time.Duration, verdict *Verdict) {
	verdict.RetryAfter = time.Duration(min(roundUpMS(retryAfter), math.MaxInt32)) * time.Millisecond
	verdict.local.player = p
	verdict.local.def = def
	verdict.local.target = key.Target
	verdict.local.method = key.Method
	p.refuse(def, def.ID, registry.RateLimited, verdict)
}

// refuse completes a refusal, unless def shadows it, and counts it. def may be nil.
func (p *Player) refuse(def *registry.Definition, rpcID int32, reason registry.Reason, verdict *Verdict) {
	verdict.Reason = reason
	verdict.ruling.Reason = reason
	if def.Shadows(reason) {
		verdict.waive()
	}
	p.countRefusal(rpcID, verdict)
}

// roundUpMS rounds so that a caller who waits this long is not refused again.
func roundUpMS(d time.Duration) int64 {
	return (d + time.Millisecond - 1).Milliseconds()
}

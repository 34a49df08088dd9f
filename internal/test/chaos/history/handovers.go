package history

import (
	"slices"
	"time"
)

// pendingHandoverWaits is the least number of hand-over waits for which the cluster remembers
// that a stay has not handed over.
const pendingHandoverWaits = 10

// judgeHandovers requires a fault for every missed hand-over.
func (j *playerJudge) judgeHandovers(f *Finding) {
	for _, stay := range j.Stays {
		if stay.Answered == 0 {
			continue
		}
		f.Judged++
		if stay.Missed {
			f.violateUnless(j.mayHaveDelayedHandover(stay), "%s missed a hand-over to %v, answered at %.4f s", j.Identity, stay, stay.Answered.Seconds())
		}
	}
}

// mayHaveDelayedHandover reports whether a fault may have kept an earlier local stay
// from handing over during this stay's connect.
func (j *playerJudge) mayHaveDelayedHandover(stay *Stay) bool {
	wait := Span{stay.Start, stay.Answered}
	return slices.ContainsFunc(j.Stays, func(previous *Stay) bool {
		if previous == stay || !previous.Local || j.before(stay, previous) {
			return false
		}
		// A loss of writes can undo a hand-over.
		mayBePending := j.arrivesBy(previous.Shard, previous.End) >= wait.Start || j.storeForgot(Span{previous.Start, wait.End})
		return (mayBePending && j.disrupted(previous.Shard, wait)) || j.diedBeforeHandover(previous, wait.Start)
	})
}

// diedBeforeHandover reports whether the stay died with its shard, so recently that the
// cluster may still wait for it.
func (j *playerJudge) diedBeforeHandover(stay *Stay, now time.Duration) bool {
	holding := Span{stay.Start, j.handedOverBy(stay)}
	remembered := max(j.ShardTimeout, pendingHandoverWaits*j.HandoverWait)
	return slices.ContainsFunc(j.disruptions, func(fault Fault) bool {
		recent := fault.Start <= now && now <= fault.End+remembered
		return recent && fault.Kills && fault.Shard == stay.Shard && fault.overlaps(holding)
	})
}

// judgeDegraded requires a cause for every degraded verdict.
func (j *playerJudge) judgeDegraded(f *Finding) {
	for _, stay := range j.Stays {
		for _, call := range stay.Calls {
			if !call.Accepted {
				continue
			}
			f.Judged++
			if !call.Degraded {
				continue
			}
			explained := j.disrupted(stay.Shard, call.Span)
			if !stay.Local {
				explained = j.mayBeHeldElsewhere(call.Span)
			}
			f.violateUnless(explained, "%s had RPC %d accepted as degraded at %v by %v", j.Identity, call.RPCID, call.Span, stay)
		}
	}
}

// mayBeHeldElsewhere reports whether a local stay may have held the player, or not yet
// have handed over, while the store judged a call of another stay.
func (j *playerJudge) mayBeHeldElsewhere(call Span) bool {
	return slices.ContainsFunc(j.Stays, func(holder *Stay) bool {
		if !holder.Local || holder.Start > call.End {
			return false
		}
		// A loss of writes can undo a disconnect.
		return j.handedOverBy(holder) >= call.Start || j.diedBeforeHandover(holder, call.Start) ||
			j.storeForgot(Span{holder.Start, call.End})
	})
}

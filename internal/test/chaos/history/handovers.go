package history

import (
	"slices"
	"time"
)

// debtWaits is the least number of hand-over waits for which the cluster keeps a debt.
const debtWaits = 10

// judgeHandovers wants a fault for every missed hand-over.
func (t *trial) judgeHandovers(f *Finding) {
	for _, stay := range t.Stays {
		if stay.Answered == 0 {
			continue
		}
		f.Judged++
		if stay.Missed {
			f.violateUnless(t.mayHaveWaitedInVain(stay), "%s missed a hand-over to %v, answered at %.4f s", t.Identity, stay, stay.Answered.Seconds())
		}
	}
}

// mayHaveWaitedInVain reports whether a fault may have kept an earlier local stay
// from paying during this stay's connect.
func (t *trial) mayHaveWaitedInVain(stay *Stay) bool {
	wait := Span{stay.Start, stay.Answered}
	return slices.ContainsFunc(t.Stays, func(debtor *Stay) bool {
		if debtor == stay || !debtor.Local || t.before(stay, debtor) {
			return false
		}
		// A loss of writes can undo a payment.
		mayOwe := t.arrivesBy(debtor.Shard, debtor.End) >= wait.Start || t.storeForgot(Span{debtor.Start, wait.End})
		return (mayOwe && t.troubled(debtor.Shard, wait)) || t.diedInDebt(debtor, wait.Start)
	})
}

// diedInDebt reports whether the stay died with its shard, so recently that the
// cluster may still wait for it.
func (t *trial) diedInDebt(stay *Stay, now time.Duration) bool {
	holding := Span{stay.Start, t.handedOverBy(stay)}
	debtLife := max(t.ShardTimeout, debtWaits*t.HandoverWait)
	return slices.ContainsFunc(t.troubles, func(fault Fault) bool {
		recent := fault.Start <= now && now <= fault.End+debtLife
		return recent && fault.Kills && fault.Shard == stay.Shard && fault.overlaps(holding)
	})
}

// judgeDegraded wants a cause for every verdict that does not vouch for the rate rule.
func (t *trial) judgeDegraded(f *Finding) {
	for _, stay := range t.Stays {
		for _, call := range stay.Calls {
			if !call.Accepted {
				continue
			}
			f.Judged++
			if !call.Degraded {
				continue
			}
			excused := t.troubled(stay.Shard, call.Span)
			if !stay.Local {
				excused = t.mayBeHeldElsewhere(call.Span)
			}
			f.violateUnless(excused, "%s had RPC %d accepted as degraded at %v by %v", t.Identity, call.RPCID, call.Span, stay)
		}
	}
}

// mayBeHeldElsewhere reports whether a local stay may have held the player, or owed
// a hand-over, while the store judged a call of another stay.
func (t *trial) mayBeHeldElsewhere(call Span) bool {
	return slices.ContainsFunc(t.Stays, func(holder *Stay) bool {
		if !holder.Local || holder.Start > call.End {
			return false
		}
		// A loss of writes can undo a disconnect.
		return t.handedOverBy(holder) >= call.Start || t.diedInDebt(holder, call.Start) ||
			t.storeForgot(Span{holder.Start, call.End})
	})
}

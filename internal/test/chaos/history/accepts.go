package history

import (
	"cmp"
	"slices"
	"time"
)

// A tooCloseCalls is a group of accepted calls, of one player and RPC, that came faster than the
// rule allows, no matter when within its span each was decided.
type tooCloseCalls struct {
	Span
	calls []stayCall
}

// judgeEarlyAccepts looks at each accepted call for earlier ones that should have
// had it refused.
func (j *playerJudge) judgeEarlyAccepts(f *Finding) {
	for _, rule := range j.Rules {
		accepted := slices.DeleteFunc(j.callsOf(rule), func(c stayCall) bool { return !c.Accepted })
		slices.SortStableFunc(accepted, func(a, b stayCall) int { return cmp.Compare(a.End, b.End) })
		f.Judged += len(accepted)
		for i := range accepted {
			j.judgeLastOf(f, rule, accepted[:i+1])
		}
	}
}

func (j *playerJudge) judgeLastOf(f *Finding, rule Rule, accepted []stayCall) {
	last := accepted[len(accepted)-1]
	if tooClose(rule, accepted, func(stayCall) bool { return true }) == nil {
		return
	}
	// Whatever happens to the cluster, a local stay enforces every rule by itself.
	own := tooClose(rule, accepted, func(c stayCall) bool { return c.stay == last.stay && c.stay.Local })
	if own != nil && !j.lifted(rule, own.Span) {
		f.violate("%s had %d calls of RPC %d accepted within %v, all by %v", j.Identity, len(own.calls), rule.RPCID, own.Span, last.stay)
		return
	}
	sure := tooClose(rule, accepted, func(c stayCall) bool { return !c.Degraded })
	if sure == nil || j.lifted(rule, sure.Span) || j.lostBetween(sure) {
		f.Explained++
		return
	}
	first := sure.calls[len(sure.calls)-1]
	f.violate("%s had %d calls of RPC %d accepted within %v, from %v to %v", j.Identity, len(sure.calls), rule.RPCID, sure.Span, first.stay, last.stay)
}

// tooClose returns the smallest group of counted calls that is too close and ends with the
// last call, or nil. A larger one would only match more exceptions.
func tooClose(rule Rule, accepted []stayCall, counts func(stayCall) bool) *tooCloseCalls {
	last := accepted[len(accepted)-1]
	if !counts(last) {
		return nil
	}
	found := tooCloseCalls{Span: last.Span}
	for _, call := range slices.Backward(accepted) {
		if !counts(call) {
			continue
		}
		found.Span = found.joined(call.Span)
		found.calls = append(found.calls, call)
		least := time.Duration(len(found.calls)-1)*rule.Interval - rule.Slack
		if found.End-found.Start < least-drift {
			return &found
		}
	}
	return nil
}

// lifted reports whether a lift may have reached the store or the holder in span.
func (j *playerJudge) lifted(rule Rule, span Span) bool {
	return slices.ContainsFunc(j.Lifts, func(lift Lift) bool {
		return lift.covers(rule) && span.overlaps(Span{lift.Start, j.arrivesBy(anyShard, lift.End)})
	})
}

// lostBetween reports whether an exception of the guarantee allows the interval of one
// call in the group to be unknown where another was decided.
func (j *playerJudge) lostBetween(c *tooCloseCalls) bool {
	for _, from := range c.calls {
		for _, to := range c.calls {
			sameTable := from.stay == to.stay && from.stay.Local
			if from != to && !sameTable && j.lostOnTheWay(from, to) {
				return true
			}
		}
	}
	return false
}

// lostOnTheWay reports whether a loss of writes, a missed hand-over, a logout or the end
// of a shard may have come between two calls.
func (j *playerJudge) lostOnTheWay(from, to stayCall) bool {
	if j.storeForgot(from.joined(to.Span)) {
		return true
	}
	for _, stay := range j.Stays {
		// The store decides the calls of a stay that is not local, also after it was displaced.
		tooLate := stay.Start > to.End || (to.stay.Local && j.before(to.stay, stay))
		if tooLate || j.before(stay, from.stay) {
			continue
		}
		if stay.Missed && stay != from.stay {
			return true
		}
		if stay != to.stay && (j.mayLogOutBy(stay, to.End) || j.clearedWithShard(stay)) {
			return true
		}
	}
	return false
}

// mayLogOutBy reports whether the stay logged out in time, and may have been the
// current one then. The logout of a displaced stay clears nothing.
func (j *playerJudge) mayLogOutBy(stay *Stay, deadline time.Duration) bool {
	if stay.Logout == nil || stay.Logout.Start > deadline {
		return false
	}
	return !slices.ContainsFunc(j.Stays, func(next *Stay) bool {
		return j.before(stay, next) && next.Answered > 0 && next.Answered < stay.Logout.Start
	})
}

package history

import (
	"cmp"
	"slices"
	"time"
)

// A volley is accepted calls of one key that came faster than its rule allows,
// wherever in its span each was decided.
type volley struct {
	Span
	calls []stayCall
}

// judgeEarlyAccepts looks at each accepted call for earlier ones that should have
// had it refused.
func (t *trial) judgeEarlyAccepts(f *Finding) {
	for _, rule := range t.Rules {
		accepted := slices.DeleteFunc(t.callsOf(rule), func(c stayCall) bool { return !c.Accepted })
		slices.SortStableFunc(accepted, func(a, b stayCall) int { return cmp.Compare(a.End, b.End) })
		f.Judged += len(accepted)
		for i := range accepted {
			t.judgeLastOf(f, rule, accepted[:i+1])
		}
	}
}

func (t *trial) judgeLastOf(f *Finding, rule Rule, accepted []stayCall) {
	last := accepted[len(accepted)-1]
	if tooClose(rule, accepted, func(stayCall) bool { return true }) == nil {
		return
	}
	// Whatever happens to the cluster, a local stay enforces every rule by itself.
	own := tooClose(rule, accepted, func(c stayCall) bool { return c.stay == last.stay && c.stay.Local })
	if own != nil && !t.lifted(rule, own.Span) {
		f.violate("%s had %d calls of RPC %d accepted within %v, all by %v", t.Identity, len(own.calls), rule.RPCID, own.Span, last.stay)
		return
	}
	sure := tooClose(rule, accepted, func(c stayCall) bool { return !c.Degraded })
	if sure == nil || t.lifted(rule, sure.Span) || t.lostBetween(sure) {
		f.Excused++
		return
	}
	first := sure.calls[len(sure.calls)-1]
	f.violate("%s had %d calls of RPC %d accepted within %v, from %v to %v", t.Identity, len(sure.calls), rule.RPCID, sure.Span, first.stay, last.stay)
}

// tooClose returns the smallest volley of calls that count and that ends with the
// last call, or nil. A larger one would only have more excuses.
func tooClose(rule Rule, accepted []stayCall, counts func(stayCall) bool) *volley {
	last := accepted[len(accepted)-1]
	if !counts(last) {
		return nil
	}
	found := volley{Span: last.Span}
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
func (t *trial) lifted(rule Rule, span Span) bool {
	return slices.ContainsFunc(t.Lifts, func(lift Lift) bool {
		return lift.covers(rule) && span.overlaps(Span{lift.Start, t.arrivesBy(anyShard, lift.End)})
	})
}

// lostBetween reports whether the interval of one call of the volley had a right
// not to reach another.
func (t *trial) lostBetween(c *volley) bool {
	for _, from := range c.calls {
		for _, to := range c.calls {
			sameTable := from.stay == to.stay && from.stay.Local
			if from != to && !sameTable && t.lostOnTheWay(from, to) {
				return true
			}
		}
	}
	return false
}

func (t *trial) lostOnTheWay(from, to stayCall) bool {
	if t.storeForgot(from.joined(to.Span)) {
		return true
	}
	for _, stay := range t.Stays {
		// The store decides the calls of a stay that is not local, also after it was displaced.
		tooLate := stay.Start > to.End || (to.stay.Local && t.before(to.stay, stay))
		if tooLate || t.before(stay, from.stay) {
			continue
		}
		if stay.Missed && stay != from.stay {
			return true
		}
		if stay != to.stay && (t.mayLogOutBy(stay, to.End) || t.clearedWithShard(stay)) {
			return true
		}
	}
	return false
}

// mayLogOutBy reports whether the stay logged out in time, and may have been the
// current one then. The logout of a displaced stay clears nothing.
func (t *trial) mayLogOutBy(stay *Stay, deadline time.Duration) bool {
	if stay.Logout == nil || stay.Logout.Start > deadline {
		return false
	}
	return !slices.ContainsFunc(t.Stays, func(next *Stay) bool {
		return t.before(stay, next) && next.Answered > 0 && next.Answered < stay.Logout.Start
	})
}

package history

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

const (
	// drift allows for Redis's wall clock being adjusted while our monotonic one is not.
	drift = time.Millisecond
	// stragglerTime is how long after a fault a request that it delayed may still run.
	stragglerTime = time.Second
)

func (h *History) checksByKey() map[string][]*Check {
	groups := groupBy(h.Checks, func(c *Check) string { return c.Key })
	for _, checks := range groups {
		slices.SortFunc(checks, func(a, b *Check) int { return cmp.Compare(a.Start, b.Start) })
	}
	return groups
}

// judgeAccepts looks for two accepted calls that were too close whichever came
// first, and no matter when within its span each was decided.
func (h *History) judgeAccepts(f *Finding) {
	least := h.Interval - drift
	for key, checks := range h.checksByKey() {
		accepted := slices.DeleteFunc(checks, func(c *Check) bool { return !c.Accepted })
		f.Judged += len(accepted)
		for i, a := range accepted {
			for _, b := range accepted[i+1:] {
				if b.Start-a.Start >= least {
					break
				}
				if b.End-a.Start < least && a.End-b.Start < least {
					f.violateUnless(h.lostWrites(Span{a.Start, max(a.End, b.End)}), "%s was accepted at %v and at %v", key, a.Span, b.Span)
				}
			}
		}
	}
}

// latestOpening returns the latest time at which a call may have opened an interval.
func (h *History) latestOpening(c *Check, interval time.Duration) (last time.Duration, possible bool) {
	if c.Unjudged {
		return 0, false
	}
	took := c.End - c.Start
	if (c.Accepted || c.Limited) && took < h.RetryAfter {
		// A refused call may be the retry of one whose own interval has since closed.
		return c.End, c.Accepted || took >= interval
	}
	// An attempt timed out, and may still be waiting in a frozen node or on a blocked link.
	last = c.End
	for _, fault := range h.Faults {
		if fault.overlaps(c.Span) {
			last = max(last, fault.End)
		}
	}
	return last + stragglerTime, true
}

// judgeRefusals looks for a rate refusal that no other call can account for.
func (h *History) judgeRefusals(f *Finding) {
	type opener struct {
		check  *Check
		closes time.Duration
	}
	for key, checks := range h.checksByKey() {
		// Among the calls up to each, the two whose intervals may close last: a
		// call must not account for its own refusal.
		latest := make([][2]opener, len(checks))
		var best [2]opener
		for i, c := range checks {
			if last, possible := h.latestOpening(c, h.Interval); possible {
				if next := (opener{c, last + h.Interval + drift}); next.closes > best[0].closes {
					best = [2]opener{next, best[0]}
				} else if next.closes > best[1].closes {
					best[1] = next
				}
			}
			latest[i] = best
		}
		for _, c := range checks {
			if !c.Limited {
				continue
			}
			f.Judged++
			candidates := latest[sort.Search(len(checks), func(i int) bool { return checks[i].Start > c.End })-1]
			if !slices.ContainsFunc(candidates[:], func(o opener) bool { return o.check != nil && o.check != c && o.closes >= c.Start }) {
				f.violate("%s was refused at %v, when no interval could be open", key, c.Span)
			}
		}
	}
}

// clientMayGiveUp reports whether the Go client has tried for its whole timeout, or a node
// may have told it that Redis is down.
func (h *History) clientMayGiveUp(call Span) bool {
	knownDown := func(fault *Fault) bool { return fault.StoreDown && call.End-fault.Start >= h.StoreTimeout-drift }
	return call.End-call.Start >= h.ClientTimeout-drift || h.during(call, knownDown)
}

func (h *History) judgeFailures(f *Finding) {
	f.Judged = len(h.Checks)
	for i := range h.Checks {
		c := &h.Checks[i]
		if c.Accepted || c.Limited {
			continue
		}
		explained := h.during(c.Span, func(fault *Fault) bool {
			return fault.AllDown || fault.StoreDown || slices.Contains(fault.Down, c.Node)
		})
		if c.Node == "" && !h.clientMayGiveUp(c.Span) {
			explained = false // the Go client should have gone on trying
		}
		f.violateUnless(explained, "at %v through %s: %s", c.Span, cmp.Or(c.Node, "the Go client"), c.Failure)
	}
}

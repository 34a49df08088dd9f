package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	// writtenBehindAbove is the longest interval that a holder keeps to itself.
	writtenBehindAbove = 2 * time.Second
	// rounding is what one trip adds to an interval, which travels in whole milliseconds.
	rounding = time.Millisecond
)

// A step may put off the time at which a key's interval closes. It is a call that
// may have opened the interval somewhere in the span, or else a trip between a shard
// and the store. Intervals travel as time left, so a trip lengthens them by its span.
type step struct {
	Span
	call *Call
	// sender is the stay that a trip only leads away from.
	sender *Stay
}

// stepsOf returns the steps of one key, in the order of their starts.
func (t *trial) stepsOf(rule Rule, calls []stayCall) []step {
	var steps []step
	for _, call := range calls {
		last, possible := t.lastChanceOf(rule, call)
		if possible {
			steps = append(steps, step{Span: Span{call.Start, last}, call: call.Call})
		}
	}
	for _, stay := range t.Stays {
		if !stay.Local {
			continue
		}
		steps = append(steps, step{Span: Span{stay.Start, t.answeredBy(stay)}})
		for _, trip := range t.resumes(stay) {
			steps = append(steps, step{Span: trip})
		}
		for _, trip := range t.tripsFrom(stay, rule) {
			steps = append(steps, step{Span: trip, sender: stay})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.Start, b.Start) })
	return steps
}

// lastChanceOf returns the latest time at which a call may have opened an interval.
func (t *trial) lastChanceOf(rule Rule, call stayCall) (last time.Duration, possible bool) {
	if call.stay.Local {
		return call.End, call.Reason == ""
	}
	check := Check{Span: call.Span, Accepted: call.Accepted, Limited: call.Reason == registry.RateLimited}
	return t.lastChance(&check, rule.Interval)
}

// tripsFrom returns the times in which a local stay wrote an interval behind, or handed it over.
func (t *trial) tripsFrom(stay *Stay, rule Rule) []Span {
	var trips []Span
	handedOver := t.handedOverBy(stay)
	stillDeciding := stay.Start
	for _, call := range stay.Calls {
		if call.Accepted || call.Reason == registry.RateLimited {
			stillDeciding = call.Start
		}
		if call.Accepted && call.RPCID == rule.RPCID && rule.Interval > writtenBehindAbove {
			trips = append(trips, until(call.Start, min(handedOver, t.arrivesBy(stay.Shard, call.End))))
		}
	}
	return append(trips, until(stillDeciding, handedOver))
}

// until returns a span that is empty if end comes first.
func until(start, end time.Duration) Span {
	return Span{start, max(start, end)}
}

// mayBeOpen reports whether the steps, each at its worst, account for a rate refusal.
// It leaves out the calls whose intervals were cleared, if cleared is not nil.
func mayBeOpen(rule Rule, steps []step, refused stayCall, cleared *clearing) bool {
	var closes, lastOpened time.Duration
	for _, step := range steps {
		if step.Start > refused.End {
			break
		}
		switch {
		case step.call == refused.Call || step.sender == refused.stay:
			// A call does not account for its own refusal, nor what its stay sends away.
		case step.call == nil:
			lastOpened = max(lastOpened, step.End) // it may carry calls that began after it
			if closes > step.Start {
				closes += step.End - step.Start + rounding
			}
		case cleared == nil || step.End >= cleared.Start:
			// Calls that overlap may have been decided in any order. Each was accepted
			// only if the interval had no more than the slack left.
			lastOpened = max(lastOpened, step.End)
			from := min(max(closes, lastOpened), lastOpened+rule.Slack)
			closes = max(closes, from+rule.Interval+drift)
		}
	}
	return refused.Start < closes-rule.Slack
}

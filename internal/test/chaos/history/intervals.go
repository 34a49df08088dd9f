package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	// writtenBehindAbove is the longest interval that a holder does not write to the store.
	writtenBehindAbove = 2 * time.Second
	// rounding is what one trip adds to an interval, which travels in whole milliseconds.
	rounding = time.Millisecond
)

// A step is something that may delay the end of a player's interval. It is either a call
// that may have opened the interval within the span, or a trip: a message that carries the
// interval between a shard and the store. An interval is sent as the time that it has left,
// so a trip can lengthen it by the trip's own duration.
type step struct {
	Span
	// call is nil for a trip.
	call *Call
	// sender is set for a one-way trip from that stay to the store.
	sender *Stay
}

// stepsOf returns the player's steps under one rule, in the order of their starts.
func (j *playerJudge) stepsOf(rule Rule, calls []stayCall) []step {
	var steps []step
	for _, call := range calls {
		last, possible := j.latestOpeningOf(rule, call)
		if possible {
			steps = append(steps, step{Span: Span{call.Start, last}, call: call.Call})
		}
	}
	for _, stay := range j.Stays {
		if !stay.Local {
			continue
		}
		steps = append(steps, step{Span: Span{stay.Start, j.answeredBy(stay)}})
		for _, trip := range j.resumes(stay) {
			steps = append(steps, step{Span: trip})
		}
		for _, trip := range j.tripsFrom(stay, rule) {
			steps = append(steps, step{Span: trip, sender: stay})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.Start, b.Start) })
	return steps
}

// latestOpeningOf returns the latest time at which a call may have opened an interval.
func (j *playerJudge) latestOpeningOf(rule Rule, call stayCall) (last time.Duration, possible bool) {
	if call.stay.Local {
		return call.End, call.Reason == ""
	}
	check := Check{Span: call.Span, Accepted: call.Accepted, Limited: call.Reason == registry.RateLimited}
	return j.latestOpening(&check, rule.Interval)
}

// tripsFrom returns the times in which a local stay sent an interval to the store, in the
// background or in its hand-over.
func (j *playerJudge) tripsFrom(stay *Stay, rule Rule) []Span {
	var trips []Span
	handedOver := j.handedOverBy(stay)
	stillDeciding := stay.Start
	for _, call := range stay.Calls {
		if call.Accepted || call.Reason == registry.RateLimited {
			stillDeciding = call.Start
		}
		if call.Accepted && call.RPCID == rule.RPCID && rule.Interval > writtenBehindAbove {
			trips = append(trips, until(call.Start, min(handedOver, j.arrivesBy(stay.Shard, call.End))))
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
			// A refusal is explained neither by the call itself nor by what its stay sends to the store.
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

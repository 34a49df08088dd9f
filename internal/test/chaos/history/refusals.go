package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	// arrivalLimit is how long a stay may wait for its connect, with time for its timer to fire.
	arrivalLimit = 3*time.Second + 250*time.Millisecond
	// refusalMemory is how long a node, and then a client, may each repeat a refusal of the store.
	refusalMemory = 2 * 250 * time.Millisecond
)

// judgeRefusals wants a cause for every refusal, whatever faults there were.
func (t *trial) judgeRefusals(f *Finding) {
	for _, rule := range t.Rules {
		calls := t.callsOf(rule)
		steps := t.stepsOf(rule, calls)
		for _, call := range calls {
			if call.Reason == "" {
				continue
			}
			f.Judged++
			switch call.Reason {
			case registry.RateLimited:
				if !mayBeOpen(rule, steps, call, nil) {
					f.violate("%s, when no interval could be open", t.describeRefusal(call))
				}
			case registry.NotHolder:
				if !t.mayBeDisplaced(call) {
					f.violate("%s, though no other stay could have displaced it", t.describeRefusal(call))
				}
			case registry.Arriving:
				t.judgeArriving(f, call)
			default:
				timedOut := !call.stay.Local && call.End-call.Start >= t.ClientTimeout-drift
				f.violateUnless(timedOut && t.troubled(call.stay.Shard, call.Span), "%s", t.describeRefusal(call))
			}
		}
	}
}

func (t *trial) describeRefusal(call stayCall) string {
	return fmt.Sprintf("%s had RPC %d refused as %s at %v by %v", t.Identity, call.RPCID, call.Reason, call.Span, call.stay)
}

func (t *trial) mayBeDisplaced(call stayCall) bool {
	return call.stay.Local && slices.ContainsFunc(t.Stays, func(other *Stay) bool {
		return other != call.stay && other.Start <= call.End && !t.before(other, call.stay)
	})
}

func (t *trial) judgeArriving(f *Finding, call stayCall) {
	if call.Ready || !call.stay.Local {
		f.violate("%s, after its arrival", t.describeRefusal(call))
		return
	}
	// The shard had surely begun the stay when it answered its first call.
	waited := Span{call.stay.Calls[0].End, call.Start}
	if waited.End-waited.Start > arrivalLimit {
		f.violateUnless(t.stoodStill(call.stay.Shard, waited), "%s, which should have given up by then", t.describeRefusal(call))
	}
}

// stoodStill reports whether the shard's process may not have run for a part of span.
func (t *trial) stoodStill(shard string, span Span) bool {
	frozen := t.during(span, func(fault *Fault) bool { return fault.Freezes && fault.Shard == shard })
	return frozen || slices.ContainsFunc(t.Stalls, span.overlaps)
}

// A clearing is a lift or a logout. It drops the intervals of calls that were over
// before its start, and is in force everywhere by its end.
type clearing struct {
	Span
	kind string
}

// judgeRevivals looks for a rate refusal that only a cleared interval accounts for.
func (t *trial) judgeRevivals(f *Finding) {
	for _, rule := range t.Rules {
		calls := t.callsOf(rule)
		steps := t.stepsOf(rule, calls)
		clearings := t.clearingsOf(rule)
		for _, call := range calls {
			cleared := latestBefore(clearings, call.Start)
			if cleared == nil || call.Reason != registry.RateLimited || !mayBeOpen(rule, steps, call, nil) {
				continue
			}
			f.Judged++
			if !mayBeOpen(rule, steps, call, cleared) {
				f.violateUnless(t.mayBeUndone(cleared, call), "%s, for a call before the %s at %v", t.describeRefusal(call), cleared.kind, cleared.Span)
			}
		}
	}
}

func latestBefore(clearings []clearing, deadline time.Duration) *clearing {
	var latest *clearing
	for i, one := range clearings {
		if one.End < deadline && (latest == nil || one.Start > latest.Start) {
			latest = &clearings[i]
		}
	}
	return latest
}

func (t *trial) clearingsOf(rule Rule) []clearing {
	var clearings []clearing
	for _, lift := range t.Lifts {
		if lift.covers(rule) {
			clearings = append(clearings, clearing{Span{lift.Start, t.arrivesBy(anyShard, lift.End)}, "lift"})
		}
	}
	for _, stay := range t.Stays {
		if t.surelyLogsOut(stay) {
			clearings = append(clearings, clearing{Span{stay.Logout.Start, t.loggedOutBy(stay) + refusalMemory}, "logout"})
		}
	}
	return clearings
}

// surelyLogsOut reports whether the stay was the current one at its logout, with
// nothing owed to it, and no later stay began until the logout was carried out.
func (t *trial) surelyLogsOut(stay *Stay) bool {
	if stay.Logout == nil || stay.Answered == 0 || stay.Missed || t.clearedWithShard(stay) {
		return false
	}
	return !slices.ContainsFunc(t.Stays, func(other *Stay) bool {
		return other != stay && !t.before(other, stay) && other.Start < t.loggedOutBy(stay)
	})
}

func (t *trial) loggedOutBy(stay *Stay) time.Duration {
	if stay.Logout.Seen > 0 {
		return stay.Logout.Seen
	}
	return t.arrivesBy(stay.Shard, stay.End)
}

// mayBeUndone reports whether Redis may have lost the clearing, or had forgotten a
// stay that went on with the interval.
func (t *trial) mayBeUndone(cleared *clearing, call stayCall) bool {
	if t.storeForgot(Span{cleared.Start, call.End}) {
		return true
	}
	return slices.ContainsFunc(t.Stays, func(stay *Stay) bool {
		return stay.Local && stay.Start < cleared.End && slices.ContainsFunc(t.absences(stay), cleared.overlaps)
	})
}

package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	linearizabilityTimeout = 10 * time.Second
	// catchUpTimeout is how long a node waits for the leader before it uses its own copy.
	catchUpTimeout = 250 * time.Millisecond
)

// A write is a registration as the model sees it.
type write struct {
	*Registration
	// mayRepeat is set during a fault. A node or the client then retries a registration
	// whose outcome it cannot learn, and the retry finds what the first attempt created.
	mayRepeat bool
}

// contestModel is the sequential specification of one contest: a single register.
var contestModel = porcupine.Model{
	Init: func() any { return Registered{} },
	Step: func(state, input, _ any) (bool, any) {
		before, _ := state.(Registered)
		if read, ok := input.(*Read); ok {
			return read.Registered == before, before
		}
		w, _ := input.(write)
		outcome, after := w.applyTo(before)
		repeated := w.mayRepeat && outcome == string(registry.Created) &&
			(w.Outcome == string(registry.Unchanged) || w.Outcome == string(registry.Differs))
		return w.Outcome == outcome || w.Outcome == Unknown || repeated, after
	},
}

func (r *Registration) applyTo(before Registered) (outcome string, after Registered) {
	switch {
	case before.Module == "":
		return string(registry.Created), r.Registered
	case before.Module != r.Module:
		return Refused, before
	case before.Value == r.Value:
		return string(registry.Unchanged), before
	case r.Replace:
		return string(registry.Updated), r.Registered
	default:
		return string(registry.Differs), before
	}
}

func (h *History) judgeLinearizable(f *Finding) {
	contests := map[int][]porcupine.Operation{}
	for i := range h.Registrations {
		r := &h.Registrations[i]
		w := write{r, !r.Replace && h.during(r.Span, func(*Fault) bool { return true })}
		operation := porcupine.Operation{Input: w, Call: int64(r.Start), Return: int64(r.End)}
		if r.Outcome == Unknown {
			// It may take effect at any later time. Ordering it last means that it never did.
			operation.Return = math.MaxInt64
		}
		contests[r.Contest] = append(contests[r.Contest], operation)
	}
	for i := range h.Reads {
		r := &h.Reads[i]
		contests[r.Contest] = append(contests[r.Contest], porcupine.Operation{Input: r, Call: int64(r.Start), Return: int64(r.End)})
	}
	for contest, operations := range contests {
		f.Judged += len(operations)
		// Each node's final state counts as one more read, after all answered operations.
		for _, replica := range h.Replicas {
			if replica.Contests != nil {
				final := &Read{Registered: replica.Contests[contest]}
				operations = append(operations, porcupine.Operation{Input: final, Call: math.MaxInt64 - 2, Return: math.MaxInt64 - 1})
			}
		}
		if result := porcupine.CheckOperationsTimeout(contestModel, operations, linearizabilityTimeout); result != porcupine.Ok {
			f.violate("contest %d, from %v: no order of its %d operations was found (%s)",
				contest, time.Duration(operations[0].Call), len(operations), result)
		}
	}
}

func (r *Registration) acknowledged() bool {
	return r.Outcome != Unknown && r.Outcome != Refused
}

func (h *History) judgeLost(f *Finding) {
	for i := range h.Registrations {
		r := &h.Registrations[i]
		if !r.acknowledged() {
			continue
		}
		f.Judged++
		for _, replica := range h.Replicas {
			if replica.Contests != nil && replica.Contests[r.Contest].Module != r.Module {
				f.violate("%s was acknowledged at %v, but %s ends without it", r.Module, r.Span, replica.Node)
			}
		}
	}
}

// mayUseOwnCopy reports whether the node may have failed to catch up, with no way to know that
// it was behind. A node with a bad disk knows, unless it is also cut off.
func (h *History) mayUseOwnCopy(call *FirstCall) bool {
	ownBadDisk := func(fault *Fault) bool { return fault.BadDisk == call.Node && call.End < fault.DiskMended }
	if h.during(call.Span, func(fault *Fault) bool { return fault.HitsRaft && !ownBadDisk(fault) }) {
		return true
	}
	slow := call.End-call.Start >= catchUpTimeout || slices.ContainsFunc(h.Stalls, call.overlaps)
	return slow && !h.during(call.Span, ownBadDisk)
}

func (h *History) judgeUnregistered(f *Finding) {
	acknowledged := map[int]time.Duration{}
	for _, r := range h.Registrations {
		earliest, seen := acknowledged[r.Contest]
		if r.acknowledged() && (!seen || r.End < earliest) {
			acknowledged[r.Contest] = r.End
		}
	}
	for _, call := range h.FirstCalls {
		since, seen := acknowledged[call.Contest]
		if !seen || call.Start <= since {
			continue
		}
		f.Judged++
		if call.Unregistered {
			f.violateUnless(h.mayUseOwnCopy(&call), "%s called the RPC of contest %d unregistered at %v, though it was acknowledged at %.4f s", call.Node, call.Contest, call.Span, since.Seconds())
		}
	}
	// The RPC of these was registered before the run.
	for _, check := range h.Checks {
		if check.Unregistered {
			f.violate("at %v through %s: %s", check.Span, cmp.Or(check.Node, "the Go client"), check.Failure)
		}
	}
}

func (h *History) judgeOwners(f *Finding) {
	for contest, attempts := range groupBy(h.Registrations, func(r *Registration) int { return r.Contest }) {
		f.Judged++
		owners := map[string]bool{}
		unknown := false
		for _, attempt := range attempts {
			unknown = unknown || attempt.Outcome == Unknown
			if attempt.acknowledged() {
				owners[attempt.Module] = true
			}
		}
		if len(owners) > 1 || (len(owners) == 0 && !unknown) {
			f.violate("contest %d, from %v: %d modules got the range", contest, attempts[0].Start, len(owners))
		}
	}
}

func (h *History) judgeReplicas(f *Finding) {
	first := map[uint64]Replica{}
	var last *Replica
	for _, replica := range h.Replicas {
		if earlier, seen := first[replica.Index]; seen {
			f.Judged++
			if earlier.Hash != replica.Hash {
				f.violate("at entry %d, %s has hash %s and %s has %s", replica.Index, earlier.Node, earlier.Hash, replica.Node, replica.Hash)
			}
		} else {
			first[replica.Index] = replica
		}
		if replica.Contests == nil {
			continue
		}
		if last != nil && last.Index != replica.Index {
			f.violate("%s ends at entry %d, and %s at %d", last.Node, last.Index, replica.Node, replica.Index)
		}
		last = &replica
	}
}

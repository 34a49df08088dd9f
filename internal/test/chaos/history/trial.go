package history

import (
	"cmp"
	"slices"
	"time"
)

// anyShard stands for a shard's name where the faults of every shard count.
const anyShard = "*"

// A trial judges one player. The judge cannot see when the cluster acted on a
// connect or a disconnect, so a trial works out the bounds of each.
type trial struct {
	*History
	*Player
	// troubles are the faults and stalls around the player's life that can hold up a
	// shard's request, in the order of their starts. Faults of Raft alone cannot.
	troubles []Fault
	// connectedBy is the latest time at which a stay may have become the current one.
	connectedBy map[*Stay]time.Duration
}

// A stayCall is a call with the stay that made it.
type stayCall struct {
	*Call
	stay *Stay
}

func (h *History) eachPlayer(judge func(*trial, *Finding)) func(*Finding) {
	return func(f *Finding) {
		troubles := h.troubles()
		for i := range h.Players {
			examples := len(f.Examples)
			judge(h.newTrial(&h.Players[i], troubles), f)
			// One player's violations are mostly one fault, seen again in each frame.
			f.Examples = f.Examples[:min(len(f.Examples), examples+1)]
		}
	}
}

func (h *History) troubles() []Fault {
	var troubles []Fault
	for _, fault := range h.Faults {
		if fault.Slows || fault.AllDown || fault.StoreDown || fault.Shard != "" {
			troubles = append(troubles, fault)
		}
	}
	for _, stall := range h.Stalls {
		troubles = append(troubles, Fault{Span: stall, Slows: true})
	}
	slices.SortFunc(troubles, func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) })
	return troubles
}

func (h *History) newTrial(player *Player, troubles []Fault) *trial {
	t := &trial{History: h, Player: player, connectedBy: map[*Stay]time.Duration{}}
	life := player.Stays[0].Span
	for _, stay := range player.Stays {
		life = life.joined(stay.Span)
	}
	for _, fault := range troubles {
		if fault.withAftermath().overlaps(life) {
			t.troubles = append(t.troubles, fault)
		}
	}
	for _, stay := range player.Stays {
		t.connectedBy[stay] = t.answeredBy(stay)
		for _, absence := range t.absences(stay) {
			t.connectedBy[stay] = max(t.connectedBy[stay], absence.End)
		}
	}
	return t
}

func (s Span) joined(other Span) Span {
	return Span{min(s.Start, other.Start), max(s.End, other.End)}
}

// withAftermath includes the time that shards get to notice that a fault is over.
func (f *Fault) withAftermath() Span {
	return Span{f.Start, f.End + stragglerTime}
}

func (f *Fault) holdsUp(shard string) bool {
	return f.Shard == "" || f.Shard == shard || shard == anyShard
}

// troubled reports whether a fault or a stall may have held up the shard's requests.
func (t *trial) troubled(shard string, span Span) bool {
	return slices.ContainsFunc(t.troubles, func(fault Fault) bool {
		return fault.holdsUp(shard) && fault.withAftermath().overlaps(span)
	})
}

// arrivesBy returns when a message between the shard and the store has surely arrived.
func (t *trial) arrivesBy(shard string, sent time.Duration) time.Duration {
	deadline := sent + stragglerTime
	for _, fault := range t.troubles {
		if fault.holdsUp(shard) && fault.Start <= deadline {
			deadline = max(deadline, fault.withAftermath().End)
		}
	}
	return deadline
}

// answeredBy returns when the stay's first connect was over, one way or the other.
func (t *trial) answeredBy(stay *Stay) time.Duration {
	if stay.Answered > 0 {
		return stay.Answered
	}
	return t.arrivesBy(stay.Shard, stay.End)
}

// absences returns the times in which the store may have forgotten the stay, until
// its shard has connected it again.
func (t *trial) absences(stay *Stay) []Span {
	return t.resumesAfter(stay, func(fault Fault) bool { return fault.LosesWrites })
}

// resumes also has the outages that lost nothing. A shard cannot tell those apart.
func (t *trial) resumes(stay *Stay) []Span {
	return t.resumesAfter(stay, func(fault Fault) bool { return fault.StoreDown })
}

// resumesAfter looks at the faults that match, and at those that clear the stay's shard.
func (t *trial) resumesAfter(stay *Stay, matches func(Fault) bool) []Span {
	var spans []Span
	for _, fault := range t.troubles {
		counts := matches(fault) || (fault.ClearsShard && fault.Shard == stay.Shard)
		if counts && fault.withAftermath().overlaps(stay.Span) {
			spans = append(spans, Span{fault.Start, t.arrivesBy(stay.Shard, fault.End)})
		}
	}
	return spans
}

// before reports whether the store surely saw stay a connect before stay b.
func (t *trial) before(a, b *Stay) bool {
	return t.connectedBy[a] < b.Start
}

// handedOverBy returns when the stay's disconnect has surely arrived, or no longer counts.
func (t *trial) handedOverBy(stay *Stay) time.Duration {
	deadline := t.arrivesBy(stay.Shard, stay.End)
	for _, next := range t.Stays {
		if stay.Local && t.before(stay, next) && t.waitedForPayment(next) {
			deadline = min(deadline, next.Answered)
		}
	}
	return deadline
}

// waitedForPayment reports whether the answer to the stay's connect proves that nothing
// was owed any more. A connect without local is also answered when a newer one displaces it.
func (t *trial) waitedForPayment(stay *Stay) bool {
	if stay.Answered == 0 || stay.Missed {
		return false
	}
	mayBeDisplaced := slices.ContainsFunc(t.Stays, func(other *Stay) bool {
		return other != stay && other.Start <= stay.Answered && !t.before(other, stay)
	})
	return stay.Local || !mayBeDisplaced
}

// clearedWithShard reports whether the stay's shard died or may have been timed out
// before the stay had handed over.
func (t *trial) clearedWithShard(stay *Stay) bool {
	holding := Span{stay.Start, t.handedOverBy(stay)}
	return slices.ContainsFunc(t.troubles, func(fault Fault) bool {
		return fault.ClearsShard && fault.Shard == stay.Shard && fault.overlaps(holding)
	})
}

// storeForgot reports whether Redis lost writes, or shards had yet to find that out.
func (t *trial) storeForgot(span Span) bool {
	return slices.ContainsFunc(t.troubles, func(fault Fault) bool {
		return fault.LosesWrites && span.overlaps(Span{fault.Start, t.arrivesBy(anyShard, fault.End)})
	})
}

// callsOf returns the player's calls under one rule, in the order of their starts.
func (t *trial) callsOf(rule Rule) []stayCall {
	var calls []stayCall
	for _, stay := range t.Stays {
		for i := range stay.Calls {
			if stay.Calls[i].RPCID == rule.RPCID {
				calls = append(calls, stayCall{&stay.Calls[i], stay})
			}
		}
	}
	slices.SortStableFunc(calls, func(a, b stayCall) int { return cmp.Compare(a.Start, b.Start) })
	return calls
}

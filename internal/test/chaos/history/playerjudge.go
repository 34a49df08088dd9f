package history

import (
	"cmp"
	"slices"
	"time"
)

// anyShard is given instead of a shard's name when the faults of every shard count.
const anyShard = "*"

// A playerJudge judges one player. The judge cannot see when the cluster acted on a
// connect or a disconnect, so it works out the earliest and latest time of each.
type playerJudge struct {
	*History
	*Player
	// disruptions are the faults and stalls during the player's stays that can hold up a
	// shard's request, in the order of their starts. Faults of Raft alone cannot.
	disruptions []Fault
	// connectedBy is the latest time at which a stay may have become the current one.
	connectedBy map[*Stay]time.Duration
}

// A stayCall is a call with the stay that made it.
type stayCall struct {
	*Call
	stay *Stay
}

func (h *History) eachPlayer(judge func(*playerJudge, *Finding)) func(*Finding) {
	return func(f *Finding) {
		disruptions := h.disruptions()
		for i := range h.Players {
			examples := len(f.Examples)
			judge(h.newPlayerJudge(&h.Players[i], disruptions), f)
			// One player's violations are mostly one fault, seen again in each frame.
			f.Examples = f.Examples[:min(len(f.Examples), examples+1)]
		}
	}
}

func (h *History) disruptions() []Fault {
	var disruptions []Fault
	for _, fault := range h.Faults {
		if fault.Slows || fault.AllDown || fault.StoreDown || fault.LosesWrites || fault.Shard != "" {
			disruptions = append(disruptions, fault)
		}
	}
	for _, stall := range h.Stalls {
		disruptions = append(disruptions, Fault{Span: stall, Slows: true})
	}
	slices.SortFunc(disruptions, func(a, b Fault) int { return cmp.Compare(a.Start, b.Start) })
	return disruptions
}

func (h *History) newPlayerJudge(player *Player, disruptions []Fault) *playerJudge {
	j := &playerJudge{History: h, Player: player, connectedBy: map[*Stay]time.Duration{}}
	life := player.Stays[0].Span
	for _, stay := range player.Stays {
		life = life.joined(stay.Span)
	}
	for _, fault := range disruptions {
		if fault.withRecovery().overlaps(life) {
			j.disruptions = append(j.disruptions, fault)
		}
	}
	for _, stay := range player.Stays {
		j.connectedBy[stay] = j.answeredBy(stay)
		for _, absence := range j.absences(stay) {
			j.connectedBy[stay] = max(j.connectedBy[stay], absence.End)
		}
	}
	return j
}

func (s Span) joined(other Span) Span {
	return Span{min(s.Start, other.Start), max(s.End, other.End)}
}

// withRecovery returns the fault's span, plus the time that shards get to notice its end.
func (f *Fault) withRecovery() Span {
	return Span{f.Start, f.End + stragglerTime}
}

func (f *Fault) holdsUp(shard string) bool {
	return f.Shard == "" || f.Shard == shard || shard == anyShard
}

// disrupted reports whether a fault or a stall may have held up the shard's requests.
func (j *playerJudge) disrupted(shard string, span Span) bool {
	return slices.ContainsFunc(j.disruptions, func(fault Fault) bool {
		return fault.holdsUp(shard) && fault.withRecovery().overlaps(span)
	})
}

// arrivesBy returns when a message between the shard and the store has surely arrived.
func (j *playerJudge) arrivesBy(shard string, sent time.Duration) time.Duration {
	deadline := sent + stragglerTime
	for _, fault := range j.disruptions {
		if fault.holdsUp(shard) && fault.Start <= deadline {
			deadline = max(deadline, fault.withRecovery().End)
		}
	}
	return deadline
}

// answeredBy returns when the stay's first connect was answered, or had surely arrived.
func (j *playerJudge) answeredBy(stay *Stay) time.Duration {
	if stay.Answered > 0 {
		return stay.Answered
	}
	return j.arrivesBy(stay.Shard, stay.End)
}

// absences returns the times in which the store may have forgotten the stay, until
// its shard has connected it again.
func (j *playerJudge) absences(stay *Stay) []Span {
	return j.resumesAfter(stay, func(fault Fault) bool { return fault.LosesWrites })
}

// resumes returns the times in which the shard may have connected the stay again. Unlike
// absences it includes outages that lost nothing, because a shard cannot tell them apart.
func (j *playerJudge) resumes(stay *Stay) []Span {
	return j.resumesAfter(stay, func(fault Fault) bool { return fault.StoreDown || fault.LosesWrites })
}

// resumesAfter returns a span for each fault during the stay that matches or that clears
// its shard. The span ends when the shard has surely connected the stay again.
func (j *playerJudge) resumesAfter(stay *Stay, matches func(Fault) bool) []Span {
	var spans []Span
	for _, fault := range j.disruptions {
		counts := matches(fault) || (fault.ClearsShard && fault.Shard == stay.Shard)
		if counts && fault.withRecovery().overlaps(stay.Span) {
			spans = append(spans, Span{fault.Start, j.arrivesBy(stay.Shard, fault.End)})
		}
	}
	return spans
}

// before reports whether the store surely saw stay a connect before stay b.
func (j *playerJudge) before(a, b *Stay) bool {
	return j.connectedBy[a] < b.Start
}

// handedOverBy returns when the stay's disconnect has surely arrived, or no longer counts.
func (j *playerJudge) handedOverBy(stay *Stay) time.Duration {
	deadline := j.arrivesBy(stay.Shard, stay.End)
	for _, next := range j.Stays {
		if stay.Local && j.before(stay, next) && j.waitedForHandover(next) {
			deadline = min(deadline, next.Answered)
		}
	}
	return deadline
}

// waitedForHandover reports whether the answer to the stay's connect proves that all earlier
// stays had handed over. It does not for a connect that is not local and may have been
// displaced by a newer one, because that also ends its wait.
func (j *playerJudge) waitedForHandover(stay *Stay) bool {
	if stay.Answered == 0 || stay.Missed {
		return false
	}
	mayBeDisplaced := slices.ContainsFunc(j.Stays, func(other *Stay) bool {
		return other != stay && other.Start <= stay.Answered && !j.before(other, stay)
	})
	return stay.Local || !mayBeDisplaced
}

// clearedWithShard reports whether the stay's shard died or may have been timed out
// before the stay had handed over.
func (j *playerJudge) clearedWithShard(stay *Stay) bool {
	holding := Span{stay.Start, j.handedOverBy(stay)}
	return slices.ContainsFunc(j.disruptions, func(fault Fault) bool {
		return fault.ClearsShard && fault.Shard == stay.Shard && fault.overlaps(holding)
	})
}

// storeForgot reports whether Redis lost writes, or shards had yet to find that out.
func (j *playerJudge) storeForgot(span Span) bool {
	return slices.ContainsFunc(j.disruptions, func(fault Fault) bool {
		return fault.LosesWrites && span.overlaps(Span{fault.Start, j.arrivesBy(anyShard, fault.End)})
	})
}

// callsOf returns the player's calls under one rule, in the order of their starts.
func (j *playerJudge) callsOf(rule Rule) []stayCall {
	var calls []stayCall
	for _, stay := range j.Stays {
		for i := range stay.Calls {
			if stay.Calls[i].RPCID == rule.RPCID {
				calls = append(calls, stayCall{&stay.Calls[i], stay})
			}
		}
	}
	slices.SortStableFunc(calls, func(a, b stayCall) int { return cmp.Compare(a.Start, b.Start) })
	return calls
}

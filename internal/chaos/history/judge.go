package history

import "fmt"

// Guarantee names something that must hold.
type Guarantee string

// The guarantees.
const (
	Linearizable     Guarantee = "registrations and reads are linearizable"
	NothingLost      Guarantee = "no acknowledged registration is lost"
	OneOwner         Guarantee = "of two rivals, one gets the range"
	ReplicasAgree    Guarantee = "replicas have the same running hash"
	NoEarlyAccept    Guarantee = "accepted calls are an interval apart"
	NoFalseRefusal   Guarantee = "a rate refusal has an open interval"
	OneClaimWinner   Guarantee = "each claim has one winner"
	LateIsHarmless   Guarantee = "no late message harms a newer connection"
	SilentIsFinished Guarantee = "a silent shard is timed out, and not early"
	ChecksGoOn       Guarantee = "checks through surviving nodes do not fail"
	NoMessageLost    Guarantee = "no acknowledged message is lost"
	HandledOnce      Guarantee = "no message is handled twice"
	InOrder          Guarantee = "a player who stays gets messages in order"
)

// examplesKept bounds the report of a run that went badly wrong.
const examplesKept = 5

// Finding is how one guarantee fared.
type Finding struct {
	Guarantee Guarantee
	// Judged counts the cases looked at. Excused counts the violations that a
	// fault explains: Redis lost writes, or the node or the store was down.
	Judged, Violations, Excused int
	Examples                    []string
}

func (f *Finding) violate(format string, args ...any) {
	if f.Violations++; len(f.Examples) < examplesKept {
		f.Examples = append(f.Examples, fmt.Sprintf(format, args...))
	}
}

func (f *Finding) violateUnless(excused bool, format string, args ...any) {
	if excused {
		f.Excused++
	} else {
		f.violate(format, args...)
	}
}

// Judge returns a finding for each guarantee.
func (h *History) Judge() []Finding {
	judges := []struct {
		guarantee Guarantee
		judge     func(*Finding)
	}{
		{Linearizable, h.judgeLinearizable},
		{NothingLost, h.judgeLost},
		{OneOwner, h.judgeOwners},
		{ReplicasAgree, h.judgeReplicas},
		{NoEarlyAccept, h.judgeAccepts},
		{NoFalseRefusal, h.judgeRefusals},
		{OneClaimWinner, h.judgeClaims},
		{LateIsHarmless, h.judgeStays},
		{SilentIsFinished, h.judgeSilences},
		{ChecksGoOn, h.judgeFailures},
		{NoMessageLost, h.judgeDeliveries},
		{HandledOnce, h.judgeRepeats},
		{InOrder, h.judgeOrder},
	}
	findings := make([]Finding, len(judges))
	for i, one := range judges {
		findings[i].Guarantee = one.guarantee
		one.judge(&findings[i])
	}
	return findings
}

func (s Span) String() string {
	return fmt.Sprintf("%.4f-%.4f s", s.Start.Seconds(), s.End.Seconds())
}

func groupBy[T any, K comparable](items []T, key func(*T) K) map[K][]*T {
	groups := map[K][]*T{}
	for i := range items {
		groups[key(&items[i])] = append(groups[key(&items[i])], &items[i])
	}
	return groups
}

package history

import (
	"slices"
	"testing"
	"time"
)

func ms(start, end int) Span {
	return Span{time.Duration(start) * time.Millisecond, time.Duration(end) * time.Millisecond}
}

var a1, a2, b1 = Registered{"A", 1}, Registered{"A", 2}, Registered{"B", 1}

// sound is a history in which every guarantee is put to the test, and holds.
func sound() *History {
	return &History{
		Interval: 200 * time.Millisecond, RetryAfter: time.Second, ClientTimeout: 3 * time.Second,
		ShardTimeout: 5 * time.Second, HandoverWait: time.Second, Rules: rules,
		Faults: []Fault{
			{Span: ms(10000, 11000), Down: []string{"n1"}},
			{Span: ms(20000, 21000), StoreDown: true, LosesWrites: true},
		},
		Registrations: []Registration{
			{Span: ms(0, 10), Registered: a1, Outcome: "created"},
			{Span: ms(5, 15), Registered: b1, Outcome: Refused},
			{Span: ms(30, 40), Registered: a2, Outcome: "differs"},
		},
		Reads: []Read{{Span: ms(1, 2)}, {Span: ms(20, 21), Registered: a1}},
		Replicas: []Replica{
			{"n1", 7, "abc", map[int]Registered{0: a1}},
			{"n2", 7, "abc", map[int]Registered{0: a1}},
		},
		Checks: []Check{
			{Span: ms(0, 1), Key: "k", Accepted: true},
			{Span: ms(199, 200), Key: "k", Limited: true},
			{Span: ms(200, 201), Key: "k", Accepted: true},
			{Span: ms(5, 6), Key: "other", Accepted: true},
		},
		Claims:    []Claim{{Span: ms(0, 2), Mark: "m", Won: true}, {Span: ms(1, 3), Mark: "m"}},
		Moves:     []Move{{Span: ms(0, 50), Identity: "p"}},
		Silences:  []Silence{{Span: ms(0, 5100), Shard: "s", Cleared: true, Expired: true}},
		Sent:      []Sent{{ms(0, 1), letter(1), "queued"}, {ms(2, 3), letter(2), "held"}, {ms(4, 5), letter(3), Unknown}},
		Handled:   []Handled{{Letter: letter(1), Resident: true}, {Letter: letter(2), Resident: true}},
		RollCalls: []RollCall{{Span: ms(20500, 20600), Identity: "p"}},
		Players:   []Player{soundPlayer()},
	}
}

func letter(number int) Letter { return Letter{"eu", "p", number} }

func addChecks(checks ...Check) func(*History) {
	return func(h *History) { h.Checks = append(h.Checks, checks...) }
}

func TestJudgeNamesEachPlantedViolation(t *testing.T) {
	unknownReplace := Registration{Span: ms(50, 60), Registered: a2, Replace: true}
	for name, test := range map[string]struct {
		plant   func(*History)
		broken  []Guarantee
		excused []Guarantee
	}{
		"nothing": {plant: func(*History) {}},

		"a read that misses an acknowledged write": {
			plant: func(h *History) { h.Reads[1].Registered = Registered{} }, broken: []Guarantee{Linearizable},
		},
		"an unknown write that takes effect much later": {plant: func(h *History) {
			h.Registrations = append(h.Registrations, unknownReplace)
			h.Reads = append(h.Reads, Read{Span: ms(100, 101), Registered: a1}, Read{Span: ms(900, 901), Registered: a2})
			h.Replicas[0].Contests[0], h.Replicas[1].Contests[0] = a2, a2
		}},
		"a lost replacement": {plant: func(h *History) {
			h.Registrations = append(h.Registrations, Registration{Span: ms(50, 60), Registered: a2, Replace: true, Outcome: "updated"})
		}, broken: []Guarantee{Linearizable}},
		"a refusal after a call that reached no node": {
			plant:  addChecks(Check{Span: ms(10000, 10001), Node: "n1", Key: "k", Unjudged: true}, Check{Span: ms(10100, 10101), Key: "k", Limited: true}),
			broken: []Guarantee{NoFalseRefusal}, excused: []Guarantee{ChecksGoOn},
		},
		"an unknown write that is seen and then unseen": {plant: func(h *History) {
			h.Registrations = append(h.Registrations, unknownReplace)
			h.Reads = append(h.Reads, Read{Span: ms(100, 101), Registered: a2}, Read{Span: ms(900, 901), Registered: a1})
		}, broken: []Guarantee{Linearizable}},
		"a first registration that hears unchanged": {
			plant: func(h *History) { h.Registrations[0].Outcome = "unchanged" }, broken: []Guarantee{Linearizable},
		},
		"the same, repeated during a fault": {plant: func(h *History) {
			h.Registrations[0].Outcome = "unchanged"
			h.Faults = append(h.Faults, Fault{Span: ms(0, 5)})
		}},
		"a lost registration": {
			plant: func(h *History) { delete(h.Replicas[1].Contests, 0) }, broken: []Guarantee{Linearizable, NothingLost},
		},
		"two owners": {
			plant: func(h *History) { h.Registrations[1].Outcome = "created" }, broken: []Guarantee{Linearizable, NothingLost, OneOwner},
		},
		"no owner": {plant: func(h *History) {
			h.Registrations = append(h.Registrations, Registration{Span: ms(0, 1), Contest: 1, Registered: b1, Outcome: Refused})
		}, broken: []Guarantee{Linearizable, OneOwner}},
		"diverged replicas":     {plant: func(h *History) { h.Replicas[1].Hash = "xyz" }, broken: []Guarantee{ReplicasAgree}},
		"a replica left behind": {plant: func(h *History) { h.Replicas[1].Index = 6 }, broken: []Guarantee{ReplicasAgree}},

		"an early accept": {plant: addChecks(Check{Span: ms(390, 395), Key: "k", Accepted: true}), broken: []Guarantee{NoEarlyAccept}},
		"an accept that may have been decided late": {plant: addChecks(Check{Span: ms(390, 405), Key: "k", Accepted: true})},
		"an early accept while Redis lost writes": {
			plant:   addChecks(Check{Span: ms(19990, 19991), Key: "k", Accepted: true}, Check{Span: ms(20050, 20051), Key: "k", Accepted: true}),
			excused: []Guarantee{NoEarlyAccept},
		},
		"an early accept during another fault": {
			plant:  addChecks(Check{Span: ms(10100, 10101), Key: "k", Accepted: true}, Check{Span: ms(10150, 10151), Key: "k", Accepted: true}),
			broken: []Guarantee{NoEarlyAccept},
		},
		"a refusal after the interval": {plant: addChecks(Check{Span: ms(410, 411), Key: "k", Limited: true}), broken: []Guarantee{NoFalseRefusal}},
		"a call that refuses itself":   {plant: addChecks(Check{Span: ms(1000, 1300), Key: "new", Limited: true}), broken: []Guarantee{NoFalseRefusal}},
		"a refusal after a failed call that a frozen node ran late": {
			plant:   addChecks(Check{Span: ms(10000, 10100), Node: "n1", Key: "k"}, Check{Span: ms(11100, 11101), Key: "k", Limited: true}),
			excused: []Guarantee{ChecksGoOn},
		},
		"a failure through a surviving node":          {plant: addChecks(Check{Span: ms(10100, 10101), Node: "n2", Key: "x"}), broken: []Guarantee{ChecksGoOn}},
		"a failure through the Go client":             {plant: addChecks(Check{Span: ms(10100, 10101), Key: "x"}), broken: []Guarantee{ChecksGoOn}},
		"a failure while the store was down":          {plant: addChecks(Check{Span: ms(20100, 20101), Node: "n2", Key: "x"}), excused: []Guarantee{ChecksGoOn}},
		"the same, of a Go client that gave up early": {plant: addChecks(Check{Span: ms(20100, 21100), Key: "x"}), broken: []Guarantee{ChecksGoOn}},
		"the same, after its whole timeout":           {plant: addChecks(Check{Span: ms(20100, 23100), Key: "x"}), excused: []Guarantee{ChecksGoOn}},
		"a player who was not connected again":        {plant: func(h *History) { h.RollCalls[0].Problem = "offline" }, broken: []Guarantee{BackAfterLoss}},
		"two winners of a claim":                      {plant: func(h *History) { h.Claims[1].Won = true }, broken: []Guarantee{OneClaimWinner}},
		"no winner of a claim":                        {plant: func(h *History) { h.Claims[0].Won = false }, broken: []Guarantee{OneClaimWinner}},
		"a claim whose winner never heard":            {plant: func(h *History) { h.Claims[0].Won, h.Claims[0].Unknown = false, true }},
		"a late message that cleared a mark":          {plant: func(h *History) { h.Moves[0].Damage = "its mark" }, broken: []Guarantee{LateIsHarmless}},
		"a silent shard that kept its player":         {plant: func(h *History) { h.Silences[0].Cleared = false }, broken: []Guarantee{SilentIsFinished}},
		"a shard that was timed out early":            {plant: func(h *History) { h.Silences[0].Span = ms(0, 4000) }, broken: []Guarantee{SilentIsFinished}},
		"a shard that never heard expired":            {plant: func(h *History) { h.Silences[0].Expired = false }, broken: []Guarantee{SilentIsFinished}},

		"a lost message": {plant: func(h *History) { h.Handled = h.Handled[:1] }, broken: []Guarantee{NoMessageLost}},
		"a message lost with Redis's writes": {
			plant: func(h *History) { h.Sent = append(h.Sent, Sent{ms(19900, 19901), letter(4), "queued"}) }, excused: []Guarantee{NoMessageLost},
		},
		"a message handled twice": {plant: func(h *History) { h.Handled = append(h.Handled, h.Handled[1]) }, broken: []Guarantee{HandledOnce}},
		"an overtaken message":    {plant: func(h *History) { slices.Reverse(h.Handled) }, broken: []Guarantee{InOrder}},
		"the same, of a player who moves": {plant: func(h *History) {
			slices.Reverse(h.Handled)
			h.Handled[1].Resident = false
		}},
	} {
		t.Run(name, func(t *testing.T) {
			h := sound()
			test.plant(h)
			for _, finding := range h.Judge() {
				if finding.Judged == 0 && finding.Violations == 0 {
					t.Errorf("%q was not put to the test", finding.Guarantee)
				}
			}
			expectFindings(t, h, test.broken, test.excused)
		})
	}
}

func expectFindings(t *testing.T, h *History, wantBroken, wantExcused []Guarantee) {
	t.Helper()
	var broken, excused []Guarantee
	for _, finding := range h.Judge() {
		if finding.Violations > 0 && len(finding.Examples) > 0 {
			broken = append(broken, finding.Guarantee)
		}
		if finding.Excused > 0 {
			excused = append(excused, finding.Guarantee)
		}
	}
	if !slices.Equal(broken, wantBroken) || !slices.Equal(excused, wantExcused) {
		t.Errorf("broken %q and excused %q; want %q and %q", broken, excused, wantBroken, wantExcused)
	}
}

package doctor

import (
	"fmt"
	"regexp"
	"testing"
)

func TestFindingsOnReplicas(t *testing.T) {
	problem := func(name string) func(*exam) {
		return func(e *exam) {
			e.status.Members[1].Problem = &name
			e.status.Members[1].ProblemDetail = new("its own words")
		}
	}
	for name, test := range map[string]struct {
		change func(*exam)
		want   string // the one finding that is not ok
	}{
		"a full disk": {problem("disk"), "fail disk its own words -> free some room"},
		"diverged":    {problem("diverged"), "fail state its own words -> .*--join"},
		"disputed":    {problem("disputed"), "fail state its own words -> bring back any voter"},
		"stuck":       {problem("behind"), "fail lag its own words -> .*Raft port"},
		"a released node differs": {
			func(e *exam) { e.nodes[0].StateHash = "b" }, "fail state the state of n1 differs from that of n2, n3 .* -> stop that node",
		},
		"all differ": {
			func(e *exam) { e.nodes[0].StateHash, e.nodes[1].StateHash = "b", "c" }, "fail state .*none has a majority.* -> bring back",
		},
		"another hash at another index": {func(e *exam) { e.nodes[0].StateHash, e.nodes[0].AppliedIndex = "b", 1 }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			e := healthyExam()
			test.change(e)
			var got string
			for _, f := range e.run() {
				if f.Level != OK {
					got += fmt.Sprintf("%s %s %s -> %s\n", f.Level, f.Check, f.Detail, f.Advice)
				}
			}
			if !regexp.MustCompile(`^`+test.want+`.*\n?$`).MatchString(got) || (got == "") != (test.want == "") {
				t.Errorf("got:\n%swant: %s", got, test.want)
			}
		})
	}
}

package doctor

import (
	"strings"
	"testing"
)

func TestSummariesVouchOnlyForNodesThatAnswered(t *testing.T) {
	e := healthyExam()
	e.status.Members[2].Healthy = false
	e.nodes = e.nodes[:2]
	for _, summary := range []string{e.redis(), e.nats()} {
		if !strings.HasPrefix(summary, "each node that answered (2 of 3) ") {
			t.Errorf("the summary is %q", summary)
		}
	}
}

package doctor

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/shardwarden/shardwarden/api"
)

func healthyExam() *exam {
	e := &exam{status: &api.ClusterStatusResponse{Node: "n1", Leader: "n1", ClusterId: "c1"}}
	for _, id := range []string{"n1", "n2", "n3"} {
		e.status.Members = append(e.status.Members, &api.Member{Id: id, Voter: true, Healthy: true, Version: "v1.0.0"})
		e.nodes = append(e.nodes, &api.DiagnoseResponse{
			Node: id, Store: "redis", StoreOwner: "c1", EvictionPolicy: "noeviction", BusConnected: true, BusEmbedded: true, BusPeers: 2,
		})
	}
	return e
}

// These are the states that real processes of one build cannot be held in. The
// rest are in internal/test/e2e/operations.
func TestFindings(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*exam)
		want   string // the one finding that is not ok
	}{
		"lag at the limit":  {func(e *exam) { e.status.Members[1].Lag = maxLag }, ""},
		"lag past it":       {func(e *exam) { e.status.Members[1].Lag = maxLag + 1 }, "warn lag n2 is 101 log entries behind -> .*disk"},
		"mixed versions":    {func(e *exam) { e.status.Members[1].Version = "v1.1.0" }, "warn versions v1.0.0 on n1, n3; v1.1.0 on n2 -> finish the upgrade"},
		"a missing route":   {func(e *exam) { e.nodes[2].BusPeers = 1 }, "warn nats n3 is connected to 1 of 2 .* -> .*--nats-route-listen"},
		"unreadable policy": {func(e *exam) { e.nodes[0].EvictionPolicy = "" }, ""},
		"an election":       {func(e *exam) { e.status.Leader = "" }, "fail quorum 3 of 3 "},
		"a full Redis": {
			func(e *exam) { e.nodes[1].StoreError = "Redis is full (maxmemory)" }, "fail redis n2 .* -> raise its maxmemory",
		},
		"not joined yet": {
			func(e *exam) { e.status = &api.ClusterStatusResponse{Node: "n1"} }, "fail quorum n1 has not joined .* -> .*--join",
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := healthyExam()
			test.change(e)
			var got string
			for _, f := range slices.DeleteFunc(e.run(), func(f Finding) bool { return f.Level == OK }) {
				got += fmt.Sprintf("%s %s %s -> %s\n", f.Level, f.Check, f.Detail, f.Advice)
			}
			if !regexp.MustCompile(`^`+test.want+`.*\n?$`).MatchString(got) || (got == "") != (test.want == "") {
				t.Errorf("got:\n%swant: %s", got, test.want)
			}
		})
	}
}

package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// diverge has an idle node apply a command that is in no log.
func (n *testNode) diverge() {
	data, err := rangeCommand(999).Encode()
	testkit.Must(n.t, err)
	n.machine.Apply(&raft.Log{Index: n.State().Index, Data: data})
}

func awaitSameIndex(leader *testNode, followers ...*testNode) {
	leader.register(1)
	for _, n := range followers {
		n.until("the write", func() bool { return n.State().Index == leader.State().Index })
	}
}

func TestALeaderThatDiffersIsTheOneToTurnUnready(t *testing.T) {
	t.Parallel()
	leader, a, b := startThreeNodes(t, noElections)
	awaitSameIndex(leader, a, b)
	leader.diverge()
	leader.until("another leader", func() bool { return a.leading() || b.leading() })
	if got := leader.Problems().Unready(); !strings.Contains(got, "differs from that of n2, n3") || !strings.Contains(got, "--join") {
		t.Errorf("the old leader says %q", got)
	}
	a.register(2)
	for _, member := range a.Status(t.Context()) {
		if sound := member.ID != leader.ID(); member.Healthy != sound || (member.Problems == Problems{}) != sound {
			t.Errorf("got %+v", member)
		}
	}
}

func TestTwoNodesThatDifferBothStayReadyUntilAThirdDecides(t *testing.T) {
	t.Parallel()
	leader, wrong, away := startThreeNodes(t, noElections)
	awaitSameIndex(leader, wrong, away)
	away.stop()
	wrong.diverge()
	for _, n := range []*testNode{leader, wrong} {
		n.until("the dispute", func() bool { return n.Problems().Disputed != "" })
		if got := n.Problems().Unready(); got != "" {
			t.Errorf("%s says %q", n.ID(), got)
		}
	}
	awayReady := away.boot()
	awayReady()
	wrong.until("the decision", wrong.diverged)
	leader.until("the end of the dispute", func() bool { return leader.Problems() == Problems{} })
}

func TestOnlyAQuorumThatAgreesDecides(t *testing.T) {
	t.Parallel()
	// Each letter is the digest of one voter, and a dash is one that is down or of the
	// released version. The node's own digest is a.
	for digests, want := range map[string]string{
		"aaa": "[] true", "aab": "[] true", "a--": "[] false", "aa-": "[] true",
		"abb": "[1 2] true", "bbb": "[0 1 2] true", "abbbc": "[1 2 3] true",
		"ab": "[1] false", "ab-": "[1] false", "abc": "[1 2] false", "abb--": "[1 2] false",
	} {
		var reports []report
		for i, digest := range strings.Split(digests, "") {
			reports = append(reports, report{ID: fmt.Sprint(i), Digest: strings.Trim(digest, "-")})
		}
		if got := fmt.Sprint(tally("a", reports)); got != want {
			t.Errorf("%s: got %s, want %s", digests, got, want)
		}
	}
}

func TestAFollowerKnowsThatItIsBehindUntilItsDiskWorksAgain(t *testing.T) {
	t.Parallel()
	leader, hung, full := startThreeNodes(t, noElections)
	// With this election timeout, a hung disk never counts as stalled.
	resume := hung.hangDisk()
	leader.register(1)
	hung.until("the write to begin", hung.raft.Load().Writing)
	if !hung.Behind() {
		t.Error("it is not behind until the leader says so")
	}
	hung.until("the leader to say how far the log is", func() bool {
		return !hung.CatchUp(t.Context()) && hung.catchUps.knownIndex() > hung.State().Index
	})
	resume()
	hung.until("a catch-up", func() bool { return hung.CatchUp(t.Context()) && !hung.Behind() })

	full.disk.full.Store(true)
	leader.register(2)
	full.until("both problems", func() bool { return full.Problems().Behind != "" && full.Problems().Disk != "" })
	if got := full.Problems().Unready(); !strings.Contains(got, full.nodeConfig.DataDir) || !strings.Contains(got, "no space left") || !full.Behind() {
		t.Errorf("it says %q, and Behind is %t", got, full.Behind())
	}
	full.disk.full.Store(false)
	full.until("its recovery", func() bool { return full.Problems() == Problems{} && !full.Behind() })
}

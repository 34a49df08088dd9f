package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// Each test here holds a guard against one known trap of hashicorp/raft.

var _ raft.WithPreVote = transport{}

func heartbeatFrom(id string) *raft.AppendEntriesRequest {
	return &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(id), Addr: []byte(id)}, Term: 1}
}

func transportOf(t *testing.T, n *testNode) transport {
	t.Helper()
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: raftStream{newConnQueue(raftAddr(n.ID())), n.Node}, Logger: newRaftLogger(n.log), Timeout: time.Minute,
	})
	t.Cleanup(func() { _ = network.Close() })
	return transport{network, n.Node}
}

func TestOnlyHeartbeatsThatChangeNothingOvertakeASlowDisk(t *testing.T) {
	t.Parallel()
	leader, slow, _ := startTrio(t, never)
	// The main loop now waits in a write, of entries or of a term.
	resume := slow.stallDisk()
	leader.register(1)
	network, term := transportOf(t, leader), leader.Stats().Term
	beat := func(term uint64) (reply raft.AppendEntriesResponse) {
		request := heartbeatFrom("n1")
		request.Term = term
		if err := network.AppendEntries("n2", "n2", request, &reply); err != nil {
			t.Error(err)
		}
		return reply
	}
	stale := make(chan raft.AppendEntriesResponse)
	go func() { stale <- beat(term - 1) }()
	if reply := beat(term); !reply.Success {
		t.Errorf("the leader's heartbeat got %+v", reply)
	}
	resume()
	if reply := <-stale; reply.Success || reply.Term != term {
		t.Errorf("a heartbeat of an old term got %+v", reply)
	}
}

func TestAFollowerWhoseLogDivergedPastASnapshotCatchesUp(t *testing.T) {
	t.Parallel()
	old, a, b := startTrio(t, never)
	old.register(1)
	a.stop()
	b.stop()
	// These entries reach no other node, and outnumber all that follow.
	for id := range int32(60) {
		data, err := rangeCommand(1000 + id).Encode()
		testkit.Must(t, err)
		old.raft.Load().Apply(data, 0)
	}
	old.until("the entries", func() bool { return old.raft.Load().LastIndex() > 60 })
	old.stop()

	aReady, bReady := a.boot(), b.boot()
	// No timeout would end a split vote, so one stands, once the other can answer.
	a.until("both to run Raft", func() bool { return a.raft.Load() != nil && b.raft.Load() != nil })
	if a.raft.Load().LastIndex() >= b.raft.Load().LastIndex() {
		a.stand()
	} else {
		b.stand()
	}
	aReady()
	bReady()
	for id := range int32(20) {
		a.register(2 + id)
	}
	for _, n := range []*testNode{a, b} {
		n.until("the log to be compacted", func() bool {
			first, _ := n.disk.FirstIndex()
			return first > 15
		})
	}

	old.boot()()
	revision := a.register(100)
	old.until("the last write", func() bool { return old.State().Registry.Revision() == revision })
	a.until("the same hash", func() bool { return a.State().Hash == old.State().Hash })
	if first, _ := old.disk.FirstIndex(); first != 0 && first < 15 {
		t.Errorf("the log still starts at %d, before the snapshot", first)
	}
}

func TestOnlyComparedEntriesAreCommitted(t *testing.T) {
	t.Parallel()
	request := &raft.AppendEntriesRequest{PrevLogEntry: 4, PrevLogTerm: 1, Entries: []*raft.Log{{Index: 5}, {Index: 6}}, LeaderCommitIndex: 9}
	skipCommitted(request, 5)
	if request.PrevLogEntry != 0 || len(request.Entries) != 1 || request.Entries[0].Index != 6 || request.LeaderCommitIndex != 6 {
		t.Errorf("got %+v", request)
	}
}

func TestALeaderWithAStalledDiskLosesTheLead(t *testing.T) {
	t.Parallel()
	first, second, third := startTrio(t, 300*time.Millisecond)
	nodes := []*testNode{first, second, third}
	i := -1
	first.until("a leader", func() bool {
		i = slices.IndexFunc(nodes, func(n *testNode) bool { return n.leading() })
		return i >= 0
	})
	leader, other := nodes[i], nodes[(i+1)%3]
	resume := leader.stallDisk()
	revision := other.register(1)
	resume()
	leader.until("the write", func() bool { return leader.State().Registry.Revision() == revision })
}

func TestAFailedWriteIsRepeatedNotReported(t *testing.T) {
	t.Parallel()
	leader, _, _ := startTrio(t, never)
	var stalled []bool
	err := leader.disk.write(func() error {
		if stalled = append(stalled, leader.disk.stalled()); len(stalled) < 3 {
			return errors.New("no space left on device")
		}
		return nil
	})
	if err != nil || !slices.Equal(stalled, []bool{false, true, true}) || leader.disk.stalled() {
		t.Errorf("got %v, and stalled was %v", err, stalled)
	}
}

func TestTheLeadIsNotHandedToAVoterThatIsBehind(t *testing.T) {
	t.Parallel()
	leader, behind, current := startTrio(t, never)
	behind.stallDisk()
	leader.register(1)
	heir, err := leader.StepDown(testkit.Context(t))
	if err != nil || heir != current.ID() {
		t.Fatalf("%q leads: %v", heir, err)
	}
	// The old leader takes writes again when its turn comes.
	current.register(2)
	if heir, err = current.StepDown(testkit.Context(t)); err != nil || heir != leader.ID() {
		t.Fatalf("%q leads: %v", heir, err)
	}
	leader.register(3)
}

func TestAWriteThatRaftNeverAnswersEndsAsUnknown(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, never)
	a.stop()
	b.stop()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := leader.Propose(ctx, rangeCommand(1)); err == nil || codeOf(err) != Unavailable {
		t.Errorf("got %v", err)
	}
}

func TestOnlyVotersConfirmALeader(t *testing.T) {
	t.Parallel()
	leader, voter, spare := startTrio(t, never)
	spare.draining.Store(true) // so that it is not promoted again
	leader.until("the demotion to last", func() bool {
		return leader.raft.Load().DemoteVoter("n3", 0, 0).Error() == nil && pause(t.Context(), 3*pilotInterval) && len(leader.voters()) == 2
	})
	voter.door.Set(rig.Fault{Refuse: true})
	if _, err := leader.readIndex(t.Context(), none{}); err == nil {
		t.Error("the leader and a node without a vote made a quorum")
	}
}

func TestANewLeaderAnswersReadsThoughItsLogEndsInABarrier(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, never)
	revision := leader.register(1)
	_, err := leader.StepDown(testkit.Context(t))
	testkit.Must(t, err)
	for _, n := range []*testNode{leader, a, b} {
		n.until("a catch-up", func() bool { return n.CatchUp(t.Context()) })
		if got := n.State().Registry.Revision(); got != revision {
			t.Errorf("%s is at revision %d, not %d", n.ID(), got, revision)
		}
	}
}

func TestEntriesForANodeThatIsDownWaitInsteadOfFailing(t *testing.T) {
	t.Parallel()
	leader, away, _ := startTrio(t, never)
	away.stop()
	network := transportOf(t, leader)
	request := heartbeatFrom("n1")
	if err := network.AppendEntries("n2", "n2", request, &raft.AppendEntriesResponse{}); err == nil {
		t.Fatal("a heartbeat must fail at once, for the leader's lease")
	}
	// An error here would make Raft back off.
	request.Term, request.LeaderCommitIndex = leader.Stats().Term, 1
	delivered := make(chan error)
	go func() { delivered <- network.AppendEntries("n2", "n2", request, &raft.AppendEntriesResponse{}) }()
	away.boot()()
	testkit.Must(t, <-delivered)
}

func TestAConnectionReachesOnlyItsAddressee(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, never)
	for to, accepted := range map[string]bool{
		addressee(leader.ClusterID(), a.ID()): true,
		addressee(leader.ClusterID(), b.ID()): false,
		addressee("another", a.ID()):          false,
		anyone:                                false,
	} {
		conn, err := dialer{from: "test"}.dial(testkit.Context(t), kindRaft, peer{a.door.Address(), to})
		if (err == nil) != accepted {
			t.Errorf("to %q: %v", to, err)
		}
		if err == nil {
			_ = conn.Close()
		}
	}
}

func TestACrashWhileInstallingASnapshotLeavesNoStaleEntries(t *testing.T) {
	t.Parallel()
	f, err := openFolder(t.TempDir(), fsm.New(func(error) {}), newRaftLogger(slog.New(slog.DiscardHandler)))
	testkit.Must(t, err)
	t.Cleanup(func() { _ = f.log.Close() })
	testkit.Must(t, f.log.StoreLogs([]*raft.Log{{Index: 1, Term: 1}, {Index: 2, Term: 1}, {Index: 3, Term: 1}}))
	for _, step := range []struct{ snapshotIndex, snapshotTerm, first uint64 }{{2, 1, 1}, {2, 2, 3}, {9, 2, 0}} {
		testkit.Must(t, f.dropReplaced(&raft.SnapshotMeta{Index: step.snapshotIndex, Term: step.snapshotTerm}))
		if first, _ := f.log.FirstIndex(); first != step.first {
			t.Errorf("%+v: the log starts at %d", step, first)
		}
	}
}

func TestANodeWithOnlyASnapshotIsCurrent(t *testing.T) {
	t.Parallel()
	leader, away, _ := startTrio(t, never)
	away.stop()
	for id := range int32(6) {
		leader.register(id + 1)
	}
	_ = leader.raft.Load().Snapshot().Error() // fails only if Raft has just taken one itself
	away.boot()()
	away.until("the leader's last index and term", func() bool {
		ours, theirs := away.greeter(t.Context())(away.self), leader.greeter(t.Context())(leader.self)
		stored, _ := away.disk.LastIndex()
		return stored == theirs.LastIndex && ours.LastTerm == theirs.LastTerm
	})
}

func TestVotesGetPastConnectionsToANodeThatRestarted(t *testing.T) {
	t.Parallel()
	first, second, third := startTrio(t, never)
	// first has led, and so holds connections to both. Cutting them goes unnoticed.
	heir, err := first.StepDown(testkit.Context(t))
	testkit.Must(t, err)
	if heir == third.ID() {
		second, third = third, second
	}
	third.door.Cut()
	second.register(1)
	first.until("the write", func() bool { return first.State().Index == second.State().Index })
	second.stop() // first has the lowest id, and so is the one to stand
	third.register(2)
}

func TestAVoterWithAStalledDiskCountsAsDead(t *testing.T) {
	t.Parallel()
	leader, stalled, _ := startTrio(t, never)
	stalled.stallDisk() // or a write that ends now would lift the stall
	stalled.disk.stallsAt.Store(new(time.Time{}))
	seen := heard{report{Instance: stalled.self.Instance}, time.Now().Add(-time.Hour)}
	p := &pilot{node: leader.Node, heard: map[string]heard{stalled.ID(): seen}, asking: map[string]bool{}}
	var questions sync.WaitGroup
	p.poll(t.Context(), &questions)
	questions.Wait()
	if last := p.lastHeard("n2"); last.ID != "n2" || last.Ready || !last.readyAt.Equal(seen.readyAt) {
		t.Errorf("got %+v", last)
	}
}

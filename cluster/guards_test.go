package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// These tests run the workarounds of package raftguard in a whole cluster.

// A dialOnlyStream lets a test send Raft requests in the name of a node.
type dialOnlyStream struct {
	*connQueue
	node *Node
}

func (s dialOnlyStream) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	return s.node.dialRaft(string(id))
}

func TestASlowDiskDoesNotDelayTheLeadersHeartbeats(t *testing.T) {
	t.Parallel()
	leader, slow, _ := startThreeNodes(t, noElections)
	resume := slow.hangDisk()
	leader.register(1)
	slow.until("its main loop to be in the write", func() bool { return slow.disk.writers.Load() > 0 })

	stream := dialOnlyStream{newConnQueue(leader.config.Listener.Addr()), leader.Node}
	network := raft.NewNetworkTransport(stream, 0, time.Minute, io.Discard)
	t.Cleanup(func() { _ = network.Close() })
	term := leader.Stats().Term
	beat := func(term uint64) (reply raft.AppendEntriesResponse) {
		header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("n1"), Addr: []byte("n1")}
		if err := network.AppendEntries("n2", "n2", &raft.AppendEntriesRequest{RPCHeader: header, Term: term}, &reply); err != nil {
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
	old, a, b := startThreeNodes(t, noElections)
	old.register(1)
	a.stop()
	b.stop()
	// These entries reach no other node, and outnumber all that follow.
	for id := range int32(60) {
		data, err := rangeCommand(1000 + id).Encode()
		testkit.Must(t, err)
		old.raft.Load().Raft.Apply(data, 0)
	}
	old.until("the entries", func() bool { return old.raft.Load().LastIndex() > 60 })
	old.stop()

	aReady, bReady := a.boot(), b.boot()
	// No timeout would end a split vote, so only one campaigns, once the other can answer.
	a.until("both to run Raft", func() bool { return a.raft.Load() != nil && b.raft.Load() != nil })
	if a.raft.Load().LastIndex() >= b.raft.Load().LastIndex() {
		a.raft.Load().Campaign()
	} else {
		b.raft.Load().Campaign()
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

	oldReady := old.boot()
	oldReady()
	revision := a.register(100)
	old.until("the last write", func() bool { return old.State().Registry.Revision() == revision })
	a.until("the same hash", func() bool { return a.State().Hash == old.State().Hash })
	if first, _ := old.disk.FirstIndex(); first != 0 && first < 15 {
		t.Errorf("the log still starts at %d, before the snapshot", first)
	}
}

func TestALeaderWithAHungDiskIsReplaced(t *testing.T) {
	t.Parallel()
	first, second, third := startThreeNodes(t, 300*time.Millisecond)
	nodes := []*testNode{first, second, third}
	i := -1
	first.until("a leader", func() bool {
		i = slices.IndexFunc(nodes, func(n *testNode) bool { return n.leading() })
		return i >= 0
	})
	leader, other := nodes[i], nodes[(i+1)%3]
	resume := leader.hangDisk()
	revision := other.register(1)
	resume()
	leader.until("the write", func() bool { return leader.State().Registry.Revision() == revision })
}

func TestLeadershipIsNotTransferredToAVoterThatIsBehind(t *testing.T) {
	t.Parallel()
	leader, behind, current := startThreeNodes(t, noElections)
	behind.hangDisk()
	leader.register(1)
	successor, err := leader.StepDown(testkit.Context(t))
	if err != nil || successor != current.ID() {
		t.Fatalf("%q leads: %v", successor, err)
	}
	// The old leader takes writes again once it leads again.
	current.register(2)
	successor, err = current.StepDown(testkit.Context(t))
	if err != nil || successor != leader.ID() {
		t.Fatalf("%q leads: %v", successor, err)
	}
	leader.register(3)
}

func TestAWriteThatRaftNeverAnswersEndsAsUnknown(t *testing.T) {
	t.Parallel()
	leader, a, b := startThreeNodes(t, noElections)
	a.stop()
	b.stop()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	before := leader.raft.Load().LastIndex()
	failed := make(chan error, 1)
	go func() {
		_, err := leader.Propose(ctx, rangeCommand(1))
		failed <- err
	}()
	leader.until("the entry to be in its log", func() bool { return leader.raft.Load().LastIndex() > before })
	cancel()
	if err := <-failed; err == nil || codeOf(err) != Unavailable || !strings.Contains(err.Error(), "may or may not have taken effect") {
		t.Errorf("got %v", err)
	}
}

func TestOnlyVotersConfirmALeader(t *testing.T) {
	t.Parallel()
	leader, voter, spare := startThreeNodes(t, noElections)
	ctx := testkit.Context(t)
	// The lock keeps autopilot from giving the vote back.
	testkit.Must(t, leader.withMembersLock(ctx, func() error {
		if err := leader.raft.Load().DemoteVoter(ctx, spare.ID()); err != nil {
			return err
		}
		voter.proxy.Set(rig.Fault{Refuse: true})
		if _, err := leader.readIndex(ctx, none{}); err == nil {
			return errors.New("the leader and a node without a vote made a quorum")
		}
		return nil
	}))
}

func TestANewLeaderAnswersReadsThoughItsLogEndsInABarrier(t *testing.T) {
	t.Parallel()
	leader, a, b := startThreeNodes(t, noElections)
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

func TestAConnectionReachesOnlyItsAddressee(t *testing.T) {
	t.Parallel()
	leader, a, b := startThreeNodes(t, noElections)
	for to, accepted := range map[string]bool{
		addressee(leader.ClusterID(), a.ID()): true,
		addressee(leader.ClusterID(), b.ID()): false,
		addressee("another", a.ID()):          false,
		anyNode:                               false,
	} {
		conn, err := dialer{from: "test"}.dial(testkit.Context(t), kindRaft, peer{a.proxy.Address(), to})
		if (err == nil) != accepted {
			t.Errorf("to %q: %v", to, err)
		}
		if err == nil {
			_ = conn.Close()
		}
	}
}

func TestANodeWithOnlyASnapshotIsCurrent(t *testing.T) {
	t.Parallel()
	leader, away, _ := startThreeNodes(t, noElections)
	away.stop()
	for id := range int32(6) {
		leader.register(id + 1)
	}
	_ = leader.raft.Load().Snapshot().Error() // fails only if Raft has just taken one itself
	awayReady := away.boot()
	awayReady()
	away.until("the leader's last index and term", func() bool {
		ours := away.reportOf(t.Context(), away.self)
		theirs := leader.reportOf(t.Context(), leader.self)
		return ours.LastIndex == theirs.LastIndex && ours.LastTerm == theirs.LastTerm
	})
}

func TestAVoteRequestIsResentAfterAStaleConnection(t *testing.T) {
	t.Parallel()
	first, second, third := startThreeNodes(t, noElections)
	// first has led, and so holds connections to both. Cutting them goes unnoticed.
	successor, err := first.StepDown(testkit.Context(t))
	testkit.Must(t, err)
	if successor == third.ID() {
		second, third = third, second
	}
	third.proxy.Cut()
	second.register(1)
	first.until("the write", func() bool { return first.State().Index == second.State().Index })
	second.stop() // first has the lowest id, and so is the one to campaign
	third.register(2)
}

func TestAVoterWithAFullDiskCountsAsDead(t *testing.T) {
	t.Parallel()
	leader, full, _ := startThreeNodes(t, noElections)
	full.disk.full.Store(true)
	leader.register(1)
	full.until("the write to fail", full.raft.Load().DiskStalled)

	before := memberHealth{report{Instance: full.self.Instance}, time.Now().Add(-time.Hour)}
	policy := &voterPolicy{node: leader.Node, health: map[string]memberHealth{full.ID(): before}, polling: map[string]bool{}}
	var polls sync.WaitGroup
	policy.poll(t.Context(), &polls)
	polls.Wait()
	if after := policy.healthOf("n2"); after.ID != "n2" || after.Ready || !after.readyAt.Equal(before.readyAt) {
		t.Errorf("got %+v", after)
	}
}

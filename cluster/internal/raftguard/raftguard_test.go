package raftguard

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/cluster/internal/storage"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// The workarounds that take several nodes to show are tested in package cluster.

var _ raft.WithPreVote = (*transport)(nil)

func TestTheLibraryIsTheVersionThatTheWorkaroundsAreFor(t *testing.T) {
	t.Parallel()
	const pinned = "v1.7.3"
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Version}}", "github.com/hashicorp/raft").Output()
	testkit.Must(t, err)
	if version := strings.TrimSpace(string(out)); version != pinned {
		t.Errorf("hashicorp/raft is %s, not %s. Check each workaround in this package against the new source, and "+
			"drop those that it does not need. Then change this test and docs/reliability.md.", version, pinned)
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// newConfig describes node n1, with an empty folder, which can reach no other node.
func newConfig(t *testing.T) Config {
	t.Helper()
	config := Config{
		Raft:     raft.DefaultConfig(),
		FSM:      fsm.New(func(err error) { t.Error(err) }),
		Listener: listen(t),
		Dial:     func(string) (net.Conn, error) { return nil, syscall.ECONNREFUSED },
		Diverged: func() bool { return false },
		Halt:     func(err error) { t.Error(err) },
		Logger:   slog.New(slog.DiscardHandler),
	}
	config.Raft.LocalID = "n1"
	config.Raft.Logger = NewLogger(config.Logger)
	folder, err := storage.Open(t.TempDir(), config.FSM, config.Raft.Logger)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, folder.Close()) })
	config.Folder = folder
	return config
}

// startLeader starts n1 as the only voter, with a member n2 that is down.
func startLeader(t *testing.T) *Raft {
	t.Helper()
	r, err := Start(t.Context(), newConfig(t))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, r.Close()) })
	members := []raft.Server{{ID: "n1", Address: "n1"}, {ID: "n2", Address: "n2", Suffrage: raft.Nonvoter}}
	testkit.Must(t, r.BootstrapCluster(raft.Configuration{Servers: members}).Error())
	r.Campaign()
	<-r.LeaderCh()
	return r
}

func TestANewLeaderServesReadsOnlyAfterABarrier(t *testing.T) {
	t.Parallel()
	r := startLeader(t)
	termOf := func(context.Context, string) (uint64, error) { return r.CurrentTerm(), nil }
	if _, err := r.ReadIndex(t.Context(), termOf); !errors.Is(err, ErrNotLeader) {
		t.Errorf("before the barrier: %v", err)
	}
	testkit.Must(t, r.Barrier(t.Context()))
	if index, err := r.ReadIndex(t.Context(), termOf); err != nil || index != r.fsm.State().Index {
		t.Errorf("after the barrier: index %d, %v; the FSM is at %d", index, err, r.fsm.State().Index)
	}
}

func TestNoTransferFollowsRightAfterOneThatFailed(t *testing.T) {
	t.Parallel()
	r := startLeader(t)
	if err := r.TransferLeadership(t.Context(), "n1"); err == nil || r.transferFailedAt.IsZero() {
		t.Fatalf("a transfer to the leader itself: %v", err)
	}
	r.transferFailedAt = time.Now().Add(time.Hour) // however slowly the test runs
	if err := r.TransferLeadership(t.Context(), "n2"); !errors.Is(err, ErrTransferTooSoon) {
		t.Errorf("the next transfer: %v", err)
	}
}

func TestEntriesForANodeThatIsDownWaitInsteadOfFailing(t *testing.T) {
	t.Parallel()
	leader := startLeader(t)
	follower, err := raft.NewTCPTransport("127.0.0.1:0", nil, 0, time.Minute, io.Discard)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = follower.Close() })
	go func() {
		rpc := <-follower.Consumer()
		rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
	}()

	config := newConfig(t)
	dials := 0
	config.Dial = func(string) (net.Conn, error) {
		dials++
		if dials <= 3 {
			return nil, syscall.ECONNREFUSED
		}
		return net.Dial("tcp", string(follower.LocalAddr()))
	}
	sender := newTransport(t.Context(), config, leader.store)
	t.Cleanup(func() { _ = sender.Close() })
	sender.raft.Store(leader)

	request := &raft.AppendEntriesRequest{Term: leader.CurrentTerm()}
	var reply raft.AppendEntriesResponse
	if err := sender.AppendEntries("n2", "n2", request, &reply); err == nil {
		t.Fatal("a heartbeat must fail at once, for the leader's lease")
	}
	request.LeaderCommitIndex = 1 // which a heartbeat does not have
	if err := sender.AppendEntries("n2", "n2", request, &reply); err != nil || !reply.Success {
		t.Errorf("got %+v, %v; an error would make Raft back off", reply, err)
	}
}

func TestAFailedWriteIsRepeatedNotReported(t *testing.T) {
	t.Parallel()
	s := newStore(t.Context(), newConfig(t))
	var stalled []bool
	err := s.write(func() error {
		stalled = append(stalled, s.stalled())
		if len(stalled) < 3 {
			return syscall.ENOSPC
		}
		return nil
	})
	if err != nil || !slices.Equal(stalled, []bool{false, true, true}) || s.stalled() {
		t.Errorf("got %v, and stalled was %v", err, stalled)
	}
}

func TestAnEmptyLogEndsAtItsSnapshotOnceRaftRuns(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Folder.SnapshotIndex = 7
	s := newStore(t.Context(), config)
	if last, err := s.LastIndex(); last != 0 || err != nil {
		t.Errorf("NewRaft, which reads the last entry, would get %d, %v", last, err)
	}
	testkit.Must(t, s.SetUint64([]byte("CurrentTerm"), 1))
	if last, err := s.LastIndex(); last != 7 || err != nil {
		t.Errorf("after the first write: %d, %v", last, err)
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

package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"log/slog"
	"net"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// openWithFormat opens a node that claims to read formats up to the given one.
func openWithFormat(t *testing.T, id string, format int, store Store, seed *Node) *Node {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	config := Config{
		Self:    fsm.Member{ID: id, Version: "v-" + id, RaftAddress: listener.Addr().String()},
		DataDir: t.TempDir(), Listener: listener, Store: store, Logger: slog.New(slog.DiscardHandler),
	}
	if seed != nil {
		config.Seeds = func(context.Context) ([]string, error) { return []string{seed.self.RaftAddress}, nil }
	}
	node, err := Open(config)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, node.Close()) })
	node.self.Format = format
	return node
}

func TestCommandWaitsUntilEveryMemberKnowsItsFormat(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	store := connstate.NewMemory(connstate.Config{})
	next := fsm.NewestFormat() + 1
	upgraded := openWithFormat(t, "upgraded", next, store, nil)
	testkit.Must(t, upgraded.Start(ctx))
	old := openWithFormat(t, "old", next-1, store, upgraded)
	testkit.Must(t, old.Start(ctx))

	command := append([]byte{byte(next)}, `{"unheard_of": true}`...)
	command = binary.BigEndian.AppendUint32(command, crc32.ChecksumIEEE(command))
	propose := func() error {
		_, err := opPropose.onLeader(ctx, upgraded, upgraded.propose, command, atMostOnce)
		return err
	}
	if err := propose(); codeOf(err) != Refused || !strings.Contains(err.Error(), "node old (version v-old)") {
		t.Fatalf("with an old member: %v", err)
	}
	testkit.Must(t, errors.Join(upgraded.Err(), old.Err()))

	// Without it, the command reaches the log. The node only claimed to know it, and stops
	// rather than misread it.
	testkit.Must(t, upgraded.Remove(ctx, "old", fsm.Stamp{}))
	if err := propose(); err == nil || !errors.Is(upgraded.Err(), fsm.ErrNewerFormat) {
		t.Errorf("without the old member: %v; the node ended with: %v", err, upgraded.Err())
	}
}

func TestOlderNodeIsRefusedByNewerCluster(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	store := connstate.NewMemory(connstate.Config{})
	founder := openWithFormat(t, "founder", fsm.NewestFormat(), store, nil)
	testkit.Must(t, founder.Start(ctx))

	err := openWithFormat(t, "old", founder.State().Format-1, store, founder).Start(ctx)
	if codeOf(err) != Refused || !strings.Contains(err.Error(), "upgrade it") {
		t.Errorf("the older node: %v", err)
	}
	if members := founder.Members(); len(members) != 1 {
		t.Errorf("the members changed: %v", members)
	}
}

func TestRequireFormatWaitsForEveryMemberAndRaisesOnce(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	store := connstate.NewMemory(connstate.Config{})
	leader := openWithFormat(t, "leader", 2, store, nil)
	testkit.Must(t, leader.Start(ctx))
	old := openWithFormat(t, "old", 1, store, leader)
	testkit.Must(t, old.Start(ctx))
	follower := openWithFormat(t, "follower", 2, store, leader)
	testkit.Must(t, follower.Start(ctx))

	for _, node := range []*Node{leader, follower} {
		err := node.RequireFormat(ctx, 2)
		if codeOf(err) != Refused || !strings.Contains(err.Error(), "node old (version v-old) reads only up to 1; upgrade every node") {
			t.Fatalf("%s, with an old member: %v", node.ID(), err)
		}
	}

	testkit.Must(t, leader.Remove(ctx, "old", fsm.Stamp{}))
	testkit.Eventually(t, func() error { return follower.checkMembersRead(2) })
	if format := leader.State().Format; format != 1 {
		t.Fatalf("the format is %d before anything needs it", format)
	}

	before := leader.State().Index
	const callers = 100
	var group errgroup.Group
	for range callers {
		group.Go(func() error { return follower.RequireFormat(ctx, 2) })
	}
	testkit.Must(t, group.Wait())
	// An election or a change of voters would add an entry or two of Raft's own.
	after := leader.State()
	if after.Format != 2 || after.Index-before > 5 {
		t.Errorf("%d callers left format %d and %d log entries", callers, after.Format, after.Index-before)
	}

	err := openWithFormat(t, "late", 1, store, follower).Start(ctx)
	if codeOf(err) != Refused || !strings.Contains(err.Error(), "holds data of format 2") {
		t.Errorf("an old node that joins afterwards: %v", err)
	}

	// Once the format is raised, the call needs no leader, and does not wait.
	ended, cancel := context.WithCancel(ctx)
	cancel()
	testkit.Must(t, leader.RequireFormat(ended, 2))
}

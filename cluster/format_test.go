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

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/testkit"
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
	ctx, store, next := testkit.Context(t), connstate.NewMemory(connstate.Config{}), fsm.NewestFormat()+1
	upgraded := openWithFormat(t, "upgraded", next, store, nil)
	testkit.Must(t, upgraded.Start(ctx))
	old := openWithFormat(t, "old", next-1, store, upgraded)
	testkit.Must(t, old.Start(ctx))

	command := append([]byte{byte(next)}, `{"unheard_of": true}`...)
	command = binary.BigEndian.AppendUint32(command, crc32.ChecksumIEEE(command))
	propose := func() error {
		_, err := opPropose.onLeader(ctx, upgraded, upgraded.propose, command, once)
		return err
	}
	if err := propose(); codeOf(err) != Refused || !strings.Contains(err.Error(), "node old (version v-old)") {
		t.Fatalf("with an old member: %v", err)
	}
	testkit.Must(t, errors.Join(upgraded.Err(), old.Err()))

	// Now the command reaches the log. The node only claimed to know it, and stops
	// rather than misread it.
	testkit.Must(t, upgraded.Remove(ctx, "old", fsm.Stamp{}))
	if err := propose(); err == nil || !errors.Is(upgraded.Err(), fsm.ErrNewerFormat) {
		t.Errorf("without the old member: %v; the node ended with: %v", err, upgraded.Err())
	}
}

func TestOlderNodeIsRefusedByNewerCluster(t *testing.T) {
	t.Parallel()
	ctx, store := testkit.Context(t), connstate.NewMemory(connstate.Config{})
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

package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

// never is an election timeout that no test outlives, so that every election in
// a test is one that the test asked for.
const never = time.Hour

// A testNode is a node in this process that others reach through a proxy.
type testNode struct {
	*Node
	t      *testing.T
	setup  Config
	listen string
	door   *rig.Proxy
	stop   func()
}

func startTrio(t *testing.T, electionTimeout time.Duration) (first, second, third *testNode) {
	t.Helper()
	store := connstate.NewMemory(connstate.Config{})
	var nodes []*testNode
	for i := range 3 {
		ports, err := rig.ReservePorts()
		testkit.Must(t, err)
		t.Cleanup(func() { _ = ports.Close() })
		n := &testNode{t: t, listen: ports.Address(0), door: testkit.Proxy(t, ports.Address(0))}
		n.setup = Config{
			Self: fsm.Member{ID: fmt.Sprint("n", i+1), RaftAddress: n.door.Address()}, DataDir: t.TempDir(), Store: store,
			ElectionTimeout: electionTimeout, SnapshotAfter: 8, Logger: slog.New(slog.DiscardHandler),
		}
		if i > 0 {
			n.setup.Seeds = func(context.Context) ([]string, error) { return []string{nodes[0].door.Address()}, nil }
		}
		n.boot()()
		nodes = append(nodes, n)
	}
	for _, n := range nodes {
		n.until("three voters", func() bool { return len(n.voters()) == 3 })
	}
	return nodes[0], nodes[1], nodes[2]
}

// boot opens the node and starts it in the background.
func (n *testNode) boot() (awaitReady func()) {
	var err error
	n.setup.Listener, err = net.Listen("tcp", n.listen)
	testkit.Must(n.t, err)
	node, err := Open(n.setup)
	testkit.Must(n.t, err)
	ctx, cancel := context.WithCancel(testkit.Context(n.t))
	var starting sync.WaitGroup
	starting.Go(func() { err = node.Start(ctx) })
	n.Node, n.stop = node, sync.OnceFunc(func() {
		cancel()
		starting.Wait()
		testkit.Must(n.t, node.Close())
	})
	n.t.Cleanup(n.stop)
	return func() {
		n.t.Helper()
		starting.Wait()
		testkit.Must(n.t, err)
	}
}

func (n *testNode) until(what string, holds func() bool) {
	n.t.Helper()
	testkit.Eventually(n.t, func() error {
		if !holds() {
			return fmt.Errorf("%s waits for %s", n.ID(), what)
		}
		return nil
	})
}

func rangeCommand(id int32) fsm.Command {
	module := registry.Module{Name: fmt.Sprint("M", id), Range: &registry.Range{Min: id, Max: id}}
	return fsm.Command{Apply: &fsm.Apply{Manifest: registry.Manifest{Modules: []registry.Module{module}}}}
}

func (n *testNode) register(id int32) (revision uint64) {
	n.t.Helper()
	testkit.Eventually(n.t, func() error {
		result, err := n.Propose(n.t.Context(), rangeCommand(id))
		revision = result.Revision
		return err
	})
	return revision
}

// stallDisk makes the node's writes wait, as if one were stuck in the kernel.
func (n *testNode) stallDisk() (resume func()) {
	stuck, release := make(chan struct{}), make(chan struct{})
	go func() {
		_ = n.disk.write(func() error {
			close(stuck)
			<-release
			return nil
		})
	}()
	<-stuck
	resume = sync.OnceFunc(func() { close(release) })
	n.t.Cleanup(resume)
	return resume
}

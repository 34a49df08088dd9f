package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/shardwarden/shardwarden/cluster/internal/storage"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

func TestMain(m *testing.M) {
	// After a shutdown, the library may never resolve a future. raftguard bounds the
	// goroutines that wait for one, but cannot end them.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/hashicorp/raft.(*deferError).Error"))
}

// noElections is an election timeout longer than any test, so that every election in
// a test is one that the test asked for.
const noElections = time.Hour

// A testNode is a node in this process that others reach through a proxy.
type testNode struct {
	*Node
	t          *testing.T
	nodeConfig Config
	listen     string
	proxy      *rig.Proxy
	disk       *faultyLog
	stop       func()
}

func startThreeNodes(t *testing.T, electionTimeout time.Duration) (first, second, third *testNode) {
	t.Helper()
	store := connstate.NewMemory(connstate.Config{})
	var nodes []*testNode
	for i := range 3 {
		ports := testkit.Ports(t)
		n := &testNode{t: t, listen: ports.Address(0), proxy: testkit.Proxy(t, ports.Address(0))}
		n.nodeConfig = Config{
			Self: fsm.Member{ID: fmt.Sprint("n", i+1), RaftAddress: n.proxy.Address()}, DataDir: t.TempDir(), Store: store,
			ElectionTimeout: electionTimeout, SnapshotAfter: 8, Logger: slog.New(slog.DiscardHandler),
		}
		if i > 0 {
			n.nodeConfig.Seeds = func(context.Context) ([]string, error) { return []string{nodes[0].proxy.Address()}, nil }
		}
		awaitReady := n.boot()
		awaitReady()
		nodes = append(nodes, n)
	}
	for _, n := range nodes {
		n.until("three voters", func() bool { return n.Stats().Voters == 3 })
	}
	return nodes[0], nodes[1], nodes[2]
}

// boot opens the node and starts it in the background.
func (n *testNode) boot() (awaitReady func()) {
	var err error
	n.nodeConfig.Listener, err = net.Listen("tcp", n.listen)
	testkit.Must(n.t, err)
	node, err := Open(n.nodeConfig)
	testkit.Must(n.t, err)
	n.disk = &faultyLog{Log: node.folder.Log}
	node.folder.Log = n.disk
	ctx, cancel := context.WithCancel(testkit.Context(n.t))
	var starting sync.WaitGroup
	starting.Go(func() { err = node.Start(ctx) })
	n.Node = node
	n.stop = sync.OnceFunc(func() {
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

// A faultyLog is a node's real log, on a disk that can hang or fill up.
type faultyLog struct {
	storage.Log
	hung    sync.RWMutex
	writers atomic.Int32 // the writes that are under way
	full    atomic.Bool
}

func (l *faultyLog) StoreLogs(entries []*raft.Log) error {
	l.writers.Add(1)
	defer l.writers.Add(-1)
	l.hung.RLock()
	defer l.hung.RUnlock()
	if l.full.Load() {
		return syscall.ENOSPC
	}
	return l.Log.StoreLogs(entries)
}

// hangDisk makes the node's writes of entries wait, as if stuck in the kernel.
func (n *testNode) hangDisk() (resume func()) {
	n.disk.hung.Lock()
	resume = sync.OnceFunc(n.disk.hung.Unlock)
	n.t.Cleanup(resume)
	return resume
}

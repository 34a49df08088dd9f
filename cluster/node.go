// Package cluster runs one Raft node: its data folder, its connections to other
// nodes, joining and leaving, and the way to the leader.
//
// [Open] prepares a node and [Node.Start] makes it a member that has caught up.
// From then on reads are local and need no leader; [Node.CatchUp] makes the next
// one current. Writes work through any node.
//
// A node joins without a vote. The leader gives one to up to five members that
// have caught up, and takes it from a dead member when another can step in.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/singleflight"

	"github.com/shardwarden/shardwarden/fsm"
)

// Node is one member of a cluster. It is safe for concurrent use.
type Node struct {
	config  Config
	log     *slog.Logger
	self    fsm.Member
	folder  *folder
	machine *fsm.FSM
	book    *addressBook

	// These are set on the way into a cluster, in this order.
	clusterID atomic.Pointer[string]
	ownsStore atomic.Bool
	raft      atomic.Pointer[raft.Raft]
	caughtUp  atomic.Bool
	draining  atomic.Bool

	raftConns, peerConns *connQueue
	peerServer           *http.Server
	peers                peerPool

	leaderChanged signal
	leadingTerm   atomic.Uint64 // set once the FSM has all earlier terms
	changing      chan struct{} // held while the members change
	// transferFailedAt is guarded by changing.
	transferFailedAt time.Time
	awaited          chan struct{}
	disk             disk
	inbox            *inbox
	hungUp           signal // another node has closed a Raft connection
	catchUps         catchUps
	formatRaises     singleflight.Group

	life  context.Context //nolint:containedctx // the node's own lifetime
	end   context.CancelCauseFunc
	tasks sync.WaitGroup
}

var errClosed = errors.New("the node is shutting down")

// Open locks and checks the data folder, and starts to answer other nodes.
func Open(config Config) (*Node, error) {
	config = config.withDefaults()
	n := &Node{
		config: config, log: config.Logger, self: config.Self,
		changing: make(chan struct{}, 1), awaited: make(chan struct{}, maxAwaited),
	}
	n.life, n.end = context.WithCancelCause(context.Background())
	n.machine = fsm.New(n.end)
	var err error
	if n.folder, err = openFolder(config.DataDir, n.machine, newRaftLogger(n.log)); err != nil {
		n.end(err)
		return nil, err
	}
	if err := n.adoptIdentity(); err != nil {
		n.end(err)
		return nil, errors.Join(err, n.folder.log.Close())
	}
	n.peers.dialer, n.disk.node = newDialer(n.self.ID, config.Secret, n.log), n
	n.disk.snapshotIndex.Store(n.folder.snapshotIndex)
	n.book = &addressBook{machine: n.machine, folder: n.folder, hints: map[string]hint{}}
	n.raftConns, n.peerConns = newConnQueue(raftAddr(n.self.ID)), newConnQueue(config.Listener.Addr())
	n.peerServer = n.newPeerServer()
	n.tasks.Go(n.accept)
	n.tasks.Go(func() { _ = n.peerServer.Serve(n.peerConns) }) // ends only with Close
	return n, nil
}

func (n *Node) adoptIdentity() error {
	stored := n.folder.identity
	n.self.ID = cmp.Or(n.self.ID, stored.NodeID, n.config.DefaultID)
	n.self.Instance, n.self.Format = cmp.Or(stored.Instance, randomID()), fsm.NewestFormat()
	n.clusterID.Store(&stored.ClusterID)
	switch {
	case !validID.MatchString(n.self.ID):
		return fmt.Errorf("node id %q must be at most 128 letters, digits, dots, dashes and underscores", n.self.ID)
	case stored.NodeID != "" && stored.NodeID != n.self.ID:
		return fmt.Errorf("data folder %s belongs to node %s, not to %s", n.config.DataDir, stored.NodeID, n.self.ID)
	}
	return nil
}

func (n *Node) startRaft() error {
	config, f := n.config.raftConfig(n.self.ID), n.folder
	network := n.newTransport(config)
	var started *raft.Raft
	err := unpanic(func() (err error) {
		started, err = raft.NewRaft(config, n.machine, &n.disk, &n.disk, f.snapshots, network)
		return err
	})
	if err != nil {
		return errors.Join(f.damaged(err), network.Close())
	}
	changes := make(chan raft.Observation, 1)
	started.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		_, ok := o.Data.(raft.LeaderObservation)
		return ok
	}))
	n.raft.Store(started)
	n.tasks.Go(func() { n.followLeader(changes) })
	n.tasks.Go(n.inbox.run)
	n.tasks.Go(n.leadWhenElected)
	n.tasks.Go(n.runCatchUps)
	n.tasks.Go(n.watchLeader)
	return nil
}

func (n *Node) followLeader(changes <-chan raft.Observation) {
	for known := ""; ; {
		if leader := n.Leader(); leader != known {
			if known = leader; leader == "" {
				n.log.Warn("no leader: checks go on, registrations wait")
			} else {
				n.log.Info("leader", "id", leader)
			}
		}
		n.leaderChanged.fire()
		select {
		case <-changes:
		case <-n.life.Done():
			return
		}
	}
}

// ID returns the node's id.
func (n *Node) ID() string { return n.self.ID }

// ClusterID is empty until the node has founded or joined a cluster.
func (n *Node) ClusterID() string { return *n.clusterID.Load() }

// State returns this node's copy of the replicated state.
func (n *Node) State() *fsm.State { return n.machine.State() }

// Leader returns the leader's id, or "" if this node knows of none.
func (n *Node) Leader() string {
	r := n.raft.Load()
	if r == nil {
		return ""
	}
	_, id := r.LeaderWithID()
	return string(id)
}

// servers returns Raft's latest configuration.
func (n *Node) servers() []raft.Server {
	r := n.raft.Load()
	if r == nil {
		return nil
	}
	return r.GetConfiguration().Configuration().Servers
}

func (n *Node) server(id string) (raft.Server, bool) {
	servers := n.servers()
	i := slices.IndexFunc(servers, func(s raft.Server) bool { return string(s.ID) == id })
	if i < 0 {
		return raft.Server{}, false
	}
	return servers[i], true
}

func (n *Node) voters() (ids []string) {
	for _, server := range n.servers() {
		if server.Suffrage == raft.Voter {
			ids = append(ids, string(server.ID))
		}
	}
	return ids
}

func quorum(voters int) int { return voters/2 + 1 }

// Done is closed when the node cannot go on, or is closed. [Node.Err] says why.
func (n *Node) Done() <-chan struct{} { return n.life.Done() }

// Err returns nil until [Node.Done] is closed.
func (n *Node) Err() error { return context.Cause(n.life) }

// Close stops the node at once. It stays a member. It must not run beside Start.
func (n *Node) Close() error {
	n.end(errClosed)
	err := errors.Join(n.config.Listener.Close(), n.peerServer.Close(), n.peerConns.Close())
	if r := n.raft.Load(); r != nil {
		err = errors.Join(err, r.Shutdown().Error())
	}
	n.tasks.Wait()
	n.peers.close()
	return errors.Join(err, n.folder.log.Close())
}

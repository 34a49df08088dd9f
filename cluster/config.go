package cluster

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/fsm"
)

// Config describes one node. A zero duration or count takes its default.
type Config struct {
	// Self gives the node's version and addresses. Its ID may be empty: the node
	// then keeps the id in its data folder, or takes DefaultID.
	Self      fsm.Member
	DefaultID string
	DataDir   string
	// Listener takes Raft and all other traffic between nodes. The node closes it.
	Listener net.Listener
	// Secret, if set, secures every connection between nodes.
	Secret Secret

	// Store is where player state lives. All members must share it.
	Store Store
	// Lone says that no other node can reach Store.
	Lone bool

	// Seeds returns the Raft addresses of nodes to join through, as far as they
	// answer. If it is nil, a node with an empty data folder founds a cluster.
	Seeds func(context.Context) ([]string, error)
	// BootstrapExpect founds a cluster once this many new nodes see each other.
	BootstrapExpect int
	// NewCluster takes Store over from another cluster.
	NewCluster bool
	// JoinTimeout bounds a new node's search for its cluster. Default one minute.
	JoinTimeout time.Duration

	// ElectionTimeout is how long a silent leader is borne. Default 300 ms.
	ElectionTimeout time.Duration
	// ReplaceAfter is how long a dead voter keeps its vote. Default ten seconds.
	ReplaceAfter time.Duration
	// SnapshotAfter is the number of log entries between snapshots. Default 1024.
	SnapshotAfter uint64

	Logger *slog.Logger
}

// Secret authenticates and encrypts a connection, from either end.
type Secret interface {
	Client(ctx context.Context, raw net.Conn) (net.Conn, error)
	Server(ctx context.Context, raw net.Conn) (net.Conn, error)
	// Mismatch reports whether an error from Client, or from the connection that it
	// returned, says that the other node does not share the secret.
	Mismatch(err error) bool
}

// Store is what a node needs of the player state's home to tell whose it is.
type Store interface {
	Owner(ctx context.Context) (clusterID string, err error)
	SwapOwner(ctx context.Context, old, clusterID string) (owner string, err error)
	LeaveProbe(ctx context.Context) (token string, err error)
	HasProbe(ctx context.Context, token string) (bool, error)
}

const (
	maxMembers = 64
	// maxVoters keeps writes fast: further members only follow the log.
	maxVoters = 5
	// peerTimeout bounds a question that a live node answers from memory.
	peerTimeout = time.Second
	// writeTimeout covers an election and a write.
	writeTimeout = 5 * time.Second
	retryPause   = 20 * time.Millisecond
)

func (c Config) withDefaults() Config {
	c.JoinTimeout = cmp.Or(c.JoinTimeout, time.Minute)
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, 300*time.Millisecond)
	c.ReplaceAfter = cmp.Or(c.ReplaceAfter, 10*time.Second)
	c.SnapshotAfter = cmp.Or(c.SnapshotAfter, 1024)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (c Config) raftConfig(id string) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(id)
	config.Logger = newRaftLogger(c.Logger)
	config.HeartbeatTimeout = c.ElectionTimeout
	config.ElectionTimeout = c.ElectionTimeout
	config.LeaderLeaseTimeout = c.ElectionTimeout
	// A follower hears of a commit up to twice this late, and a catch-up waits.
	config.CommitTimeout = 20 * time.Millisecond
	config.MaxAppendEntries = 32 // each may hold a manifest of 4 MiB
	config.SnapshotThreshold = c.SnapshotAfter
	config.TrailingLogs = c.SnapshotAfter / 4
	config.SnapshotInterval = 500 * time.Millisecond // only looks at the threshold
	config.NoSnapshotRestoreOnStart = true           // openFolder has done it
	config.ShutdownOnRemove = false
	return config
}

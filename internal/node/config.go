package node

import (
	"log/slog"
	"time"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/redisconn"
)

// Config is everything that "shardwarden serve" can say. Zero means the default.
type Config struct {
	ID      string
	DataDir string

	// Listen is the HTTP address. The others default to the next four ports on
	// its host, or, if its port is 0, to free ones.
	Listen, GRPCListen, RaftListen, NATSListen, RouteListen string
	// Advertise is the host, and perhaps the HTTP port, by which others know this node.
	Advertise string
	// Insecure allows addresses other than loopback.
	Insecure bool

	Join            []string
	JoinTimeout     time.Duration
	BootstrapExpect int
	NewCluster      bool
	ElectionTimeout time.Duration
	ReplaceAfter    time.Duration
	SnapshotAfter   uint64

	// Redis.URL is empty for a node that keeps player state in memory.
	Redis redisconn.Config
	Store connstate.Config
	// SharedStore stands in for Redis among nodes in one process.
	SharedStore         *connstate.Store
	AllowOnStoreFailure bool

	// NATSURL is empty for the embedded server.
	NATSURL, NATSPrefix, NATSCredentialsFile, NATSCAFile string

	// DrainDelay keeps an unready node answering, for load balancers to notice.
	DrainDelay time.Duration

	Logger *slog.Logger
}

// Package admin has an operator's use cases: the members of the cluster, a node's health,
// tokens, the audit trail, and backups.
package admin

import (
	"context"
	"log/slog"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/service"
)

// Cluster is what a Service needs of the Raft node.
type Cluster interface {
	service.Replica
	service.Proposer
	ID() string
	ClusterID() string
	Leader() string
	Members() []cluster.Status
	Status(ctx context.Context) []cluster.Status
	Remove(ctx context.Context, id string, stamp fsm.Stamp) error
	StepDown(ctx context.Context) (leader string, err error)
}

// Config gives a Service its parts.
type Config struct {
	Cluster Cluster
	Logger  *slog.Logger
	// RaftAddress is where other nodes reach this one.
	RaftAddress string
	// NeedsTokens is set on a node that has a secret.
	NeedsTokens bool

	// The rest is for [Service.Diagnose].
	Store *connstate.Store
	Bus   *bus.Bus
	// NATS is nil with an outside NATS.
	NATS *bus.Server
	// DiagnoseRedis adds what only Redis can tell to a diagnosis. It is nil without Redis.
	DiagnoseRedis func(context.Context, *api.DiagnoseResponse)
	SilentShards  func(context.Context) (silent []*api.SilentShard, live int, err error)
	ForeignChecks func() []string
}

// Service has the use cases on the cluster itself.
type Service struct {
	config Config
}

// New returns a Service.
func New(config Config) *Service {
	return &Service{config: config}
}

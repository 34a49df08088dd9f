package service

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service/metrics"
	"github.com/shardwarden/shardwarden/internal/service/relay"
	"github.com/shardwarden/shardwarden/internal/service/wakeup"
	"github.com/shardwarden/shardwarden/internal/shared/refusals"
	"github.com/shardwarden/shardwarden/internal/store/history"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
	"github.com/shardwarden/shardwarden/ratestore"
	"github.com/shardwarden/shardwarden/registry"
)

// Config gives a Service its parts.
type Config struct {
	Cluster *cluster.Node
	Store   *connstate.Store
	Boxes   *inbox.Store
	History *history.Store
	Bus     *bus.Bus
	Metrics *metrics.Metrics
	Logger  *slog.Logger
	// NeedsTokens is set on a node that has a secret.
	NeedsTokens bool

	// NATS is nil with an outside NATS.
	NATS *bus.Server
	// EvictionPolicy is nil without Redis.
	EvictionPolicy func(context.Context) (string, error)

	// RaftAddress is where other nodes reach this one.
	RaftAddress  string
	StoreTimeout time.Duration
	// AllowOnStoreFailure accepts calls whose rate cannot be judged.
	AllowOnStoreFailure bool
}

// Service is safe for concurrent use. It answers unavailable until [Service.Open].
type Service struct {
	Config
	// Guard and Memory are for the doors, which ask them before they call a method.
	Guard  *access.Guard
	Memory *limits.Memory

	limiter  *ratestore.Limiter
	refusals *refusals.Log
	watchers watchers
	recorder *history.Recorder
	tails    atomic.Int32
	relay    *relay.Relay

	// waiters are the syncs that wait for notices, and the connects that wait for hand-overs.
	waiters       wakeup.Waiters
	foreignChecks foreignChecks

	open     atomic.Bool
	draining chan struct{}
	drain    func()
	storeUp  atomic.Bool
	// These are counted now and then, for the metrics.
	liveShards, silentShards atomic.Int64
}

// New returns a Service that hears the bus.
func New(config Config) (*Service, error) {
	s := &Service{Config: config, refusals: refusals.New(config.Logger), draining: make(chan struct{})}
	s.drain = sync.OnceFunc(func() { close(s.draining) })
	s.limiter = ratestore.NewLimiter(config.Store, ratestore.Config{Timeout: config.StoreTimeout, OnBatch: config.Metrics.Batch})
	s.Guard, s.Memory = s.newGuard(), limits.NewMemory()
	s.relay = s.newRelay()
	s.recorder = s.newRecorder()
	s.storeUp.Store(true)
	s.exportGauges()
	config.Bus.OnGap(s.watchers.cutOff)
	return s, errors.Join(config.Bus.Subscribe(s.hear), config.Bus.OnWake(s.hearWake))
}

// Open is called once the node has caught up.
func (s *Service) Open() {
	s.logRegistry()
	s.open.Store(true)
}

// Drain makes the node unready and ends all streams. Requests are still answered.
func (s *Service) Drain() { s.drain() }

// Draining is closed by [Service.Drain].
func (s *Service) Draining() <-chan struct{} { return s.draining }

// Ready returns nil if new work should come to this node.
func (s *Service) Ready() error {
	select {
	case <-s.draining:
		return api.Errorf(api.CodeUnavailable, "node %s is shutting down", s.Cluster.ID())
	default:
		return s.admit()
	}
}

// admit checks that the node can answer, and that each field is within its limit.
func (s *Service) admit(fields ...field) error {
	if !s.open.Load() {
		return api.Errorf(api.CodeUnavailable, "node %s has not caught up with the cluster yet", s.Cluster.ID())
	}
	for _, field := range fields {
		if field.required && field.value == "" {
			return api.Errorf(api.CodeInvalidArgument, "%s is required", field.name)
		}
		if err := registry.CheckText(field.name, field.value); err != nil {
			return err
		}
	}
	return nil
}

type field struct {
	name, value string
	required    bool
}

func need(name, value string) field     { return field{name, value, true} }
func optional(name, value string) field { return field{name, value, false} }

// Count notes a request that came through any door. reply names the operation
// by its type, and so may be a nil pointer.
func (s *Service) Count(reply proto.Message, err error) {
	s.CountOperation(strings.TrimSuffix(string(reply.ProtoReflect().Descriptor().Name()), "Response"), err)
}

// CountOperation is [Service.Count] by name.
func (s *Service) CountOperation(operation string, err error) {
	code := "ok"
	if err != nil {
		code = api.AsError(err).GetCode()
	}
	s.Metrics.Requests.WithLabelValues(operation, code).Inc()
}

// Warn logs a failed request, within the budget of lines for that message.
func (s *Service) Warn(message string, err error) {
	if _, ok := s.refusals.AdmitSpaced(&refusals.Entry{Reason: message}, 0); ok {
		failure := api.AsError(err)
		s.Logger.Warn(message, "code", failure.GetCode(), "detail", failure.GetMessage())
	}
}

func (s *Service) storeError(operation string, err error) error {
	if errors.Is(err, connstate.ErrTooManyMarks) {
		return api.Errorf(api.CodeLimitExceeded, "%v", err)
	}
	if errors.Is(err, connstate.ErrBadCheckpoint) {
		return api.Errorf(api.CodeInvalidArgument, "%v", err)
	}
	s.Metrics.StoreErrors.WithLabelValues(operation).Inc()
	return api.Errorf(api.CodeUnavailable, "the store failed: %v", err)
}

// clusterError keeps the code of an error from package cluster.
func clusterError(err error) error {
	if known, ok := errors.AsType[*cluster.Error](err); ok {
		return api.Errorf(string(known.Code), "%v", err)
	}
	return err
}

// detach lets a change to the store finish, and its event go out, after the
// caller has hung up. The store's own timeout still bounds it.
func detach(ctx context.Context) context.Context {
	return context.WithoutCancel(ctx)
}

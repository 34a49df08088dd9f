// Package catalog reads and changes the registry of modules and their RPCs.
//
// A write is one Raft command, so conflicts are decided in the order of the log. A read asks
// the leader how far the log is, and is marked stale if no leader answers.
package catalog

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/cluster"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/shared/recording"
	"github.com/shardwarden/shardwarden/registry"
)

// Cluster is what a Service needs of the Raft node.
type Cluster interface {
	service.Replica
	service.Proposer
	Members() []cluster.Status
}

// Config gives a Service its parts.
type Config struct {
	Cluster   Cluster
	Lifecycle *service.Lifecycle
	Failures  *service.Failures
	Logger    *slog.Logger
}

// Service has the use cases on the registry.
type Service struct {
	config     Config
	logLimiter *recording.LogLimiter
	// searches runs one search at a time, so that they take one core and leave the others to checks.
	searches *semaphore.Weighted
	// diffs parses one manifest at a time. The transport budgets a request's memory by its
	// size, but YAML can take a hundred times that.
	diffs *semaphore.Weighted
}

// New returns a Service.
func New(config Config) *Service {
	return &Service{
		config:     config,
		logLimiter: recording.NewLogLimiter(),
		searches:   semaphore.NewWeighted(1),
		diffs:      semaphore.NewWeighted(1),
	}
}

// commit proposes a command that changes the registry, and logs what came of it.
func (s *Service) commit(ctx context.Context, command fsm.Command) (fsm.Result, error) {
	// A trial on this node's copy keeps a malformed command out of the log.
	_, _, err := s.config.Cluster.State().Try(&command)
	var result fsm.Result
	if !isMalformed(err) {
		result, err = service.Commit(ctx, s.config.Cluster, command)
	}
	if err != nil {
		s.config.Failures.Warn("registration refused", err)
		return fsm.Result{}, err
	}
	if len(result.Changes) > 0 && s.logLimiter.Allow("registration") {
		first := result.Changes[0]
		s.config.Logger.Info("registration", "revision", result.Revision, "changes", len(result.Changes),
			slog.Group("first", "outcome", first.Outcome, "module", first.Module, "name", first.Name, "detail", first.Detail))
	}
	return result, nil
}

// commitOrTry commits a command. In a dry run it only tries it on this node's copy, which
// may be stale.
func (s *Service) commitOrTry(ctx context.Context, command fsm.Command, dryRun bool) (result fsm.Result, stale bool, err error) {
	if !dryRun {
		result, err = s.commit(ctx, command)
		return result, false, err
	}
	stale = !s.config.Cluster.CatchUp(ctx)
	state := s.config.Cluster.State()
	next, changes, err := state.Try(&command)
	if err != nil {
		return fsm.Result{}, stale, err
	}
	result = fsm.ResultOf(&command, next, changes)
	result.Revision = state.Registry.Revision()
	return result, stale, nil
}

// isMalformed reports whether a command would be refused whatever the registry holds.
func isMalformed(err error) bool {
	refusal, ok := errors.AsType[*registry.Refusal](err)
	return ok && slices.ContainsFunc(refusal.Conflicts, func(conflict registry.Conflict) bool {
		return conflict.Code == registry.InvalidArgument || conflict.Code == registry.LimitExceeded
	})
}

func fromChanges(changes []registry.Change) []*api.Change {
	wire := make([]*api.Change, len(changes))
	for i, change := range changes {
		wire[i] = &api.Change{
			Kind: string(change.Kind), Outcome: string(change.Outcome), Module: change.Module,
			Name: change.Name, Id: change.ID, Fields: change.Fields, Detail: change.Detail,
		}
	}
	return wire
}

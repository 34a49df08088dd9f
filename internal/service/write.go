package service

import (
	"context"
	"errors"
	"log/slog"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/shared/refusals"
	"github.com/shardwarden/shardwarden/registry"
)

// write commits a command that changes the registry. A dry run is judged against this
// node's copy, which may be stale.
func (s *Service) write(ctx context.Context, command fsm.Command, dryRun bool) (result fsm.Result, stale bool, err error) {
	if dryRun {
		stale = !s.Cluster.CatchUp(ctx)
	}
	// Conflicts are decided in the log's order. A trial here keeps what is
	// malformed out of the log.
	state := s.Cluster.State()
	next, changes, err := state.Try(&command)
	switch {
	case dryRun && err == nil:
		result = fsm.ResultOf(&command, next, changes)
		result.Revision = state.Registry.Revision()
	case !dryRun:
		if !malformed(err) {
			result, err = s.commit(ctx, command)
		}
		s.logRegistration(result.Revision, result.Changes, err)
	}
	return result, stale, err
}

// malformed is true of a refusal that no state of the registry would lift.
func malformed(err error) bool {
	if refusal, ok := errors.AsType[*registry.Refusal](err); ok {
		for _, conflict := range refusal.Conflicts {
			if conflict.Code == registry.InvalidArgument || conflict.Code == registry.LimitExceeded {
				return true
			}
		}
	}
	return false
}

func (s *Service) commit(ctx context.Context, command fsm.Command) (fsm.Result, error) {
	command.Stamp = access.CallerOf(ctx).Stamp()
	result, err := s.Cluster.Propose(ctx, command)
	if err != nil {
		return fsm.Result{}, clusterError(err)
	}
	if result.Refusal != nil {
		return fsm.Result{}, result.Refusal
	}
	return result, nil
}

func (s *Service) logRegistration(revision uint64, changes []registry.Change, err error) {
	if err != nil {
		s.Warn("registration refused", err)
		return
	}
	if len(changes) == 0 {
		return
	}
	if _, ok := s.refusals.AdmitSpaced(&refusals.Entry{Reason: "registered"}, 0); ok {
		first := changes[0]
		s.Logger.Info("registration", "revision", revision, "changes", len(changes), slog.Group("first",
			"outcome", first.Outcome, "module", first.Module, "name", first.Name, "detail", first.Detail))
	}
}

func wireChanges(changes []registry.Change) []*api.Change {
	wire := make([]*api.Change, len(changes))
	for i, change := range changes {
		wire[i] = &api.Change{
			Kind: string(change.Kind), Outcome: string(change.Outcome), Module: change.Module,
			Name: change.Name, Id: change.ID, Fields: change.Fields, Detail: change.Detail,
		}
	}
	return wire
}

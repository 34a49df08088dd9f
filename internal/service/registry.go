package service

import (
	"context"
	"errors"
	"log/slog"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/access"
	"github.com/shardwarden/shardwarden/internal/refusals"
	"github.com/shardwarden/shardwarden/registry"
)

// currentRegistry holds every acknowledged registration, unless it is stale.
func (s *Service) currentRegistry(ctx context.Context) (view *registry.Registry, stale bool) {
	stale = !s.Cluster.CatchUp(ctx)
	return s.Cluster.State().Registry, stale
}

// RegisterRange gives a module its range.
func (s *Service) RegisterRange(ctx context.Context, request *api.RegisterRangeRequest) (*api.RegisterRangeResponse, error) {
	reply, err := s.Apply(ctx, &api.ApplyRequest{Modules: []*api.Module{
		{Name: request.GetModule(), Range: &api.Range{Min: request.GetMin(), Max: request.GetMax()}},
	}})
	if err != nil {
		return nil, err
	}
	return &api.RegisterRangeResponse{Outcome: soleChange(reply).GetOutcome(), Revision: reply.GetRevision()}, nil
}

// RegisterRPC registers one definition.
func (s *Service) RegisterRPC(ctx context.Context, request *api.RegisterRPCRequest) (*api.RegisterRPCResponse, error) {
	def := &api.Definition{
		Name:                       request.GetName(),
		Id:                         request.GetId(),
		Direction:                  request.GetDirection(),
		TargetType:                 request.GetTargetType(),
		RequireAuthenticatedSender: request.GetRequireAuthenticatedSender(),
		RequireAliveSender:         request.GetRequireAliveSender(),
		RequireTargetOwnership:     request.GetRequireTargetOwnership(),
		MinIntervalMs:              request.GetMinIntervalMs(),
		MaxDistance:                request.GetMaxDistance(),
		SurvivesDisconnect:         request.GetSurvivesDisconnect(),
		Relay:                      request.GetRelay(),
		Shadow:                     request.GetShadow(),
		Burst:                      request.GetBurst(),
		RateScope:                  request.GetRateScope(),
	}
	reply, err := s.Apply(ctx, &api.ApplyRequest{
		Modules: []*api.Module{{Name: request.GetModule(), Rpcs: []*api.Definition{def}}}, Replace: request.GetReplace(),
	})
	if err != nil {
		return nil, err
	}
	change := soleChange(reply)
	return &api.RegisterRPCResponse{Outcome: change.GetOutcome(), Revision: reply.GetRevision(), Fields: change.GetFields()}, nil
}

func soleChange(reply *api.ApplyResponse) *api.Change {
	if len(reply.GetChanges()) == 0 {
		return &api.Change{Outcome: string(registry.Unchanged)}
	}
	return reply.GetChanges()[0]
}

// Apply applies a manifest, whole or not at all.
func (s *Service) Apply(ctx context.Context, request *api.ApplyRequest) (*api.ApplyResponse, error) {
	if err := s.admit(); err != nil {
		return nil, err
	}
	for _, module := range request.GetModules() {
		for _, def := range module.GetRpcs() {
			if def.GetModule() != "" && def.GetModule() != module.GetName() {
				return nil, api.Errorf(api.CodeInvalidArgument, "%.64q names module %.64q, but stands in %.64q", def.GetName(), def.GetModule(), module.GetName())
			}
		}
	}
	manifest := api.ToManifest(request.GetModules())

	view, stale := s.Cluster.State().Registry, false
	if request.GetDryRun() {
		view, stale = s.currentRegistry(ctx)
	}
	// Conflicts are decided in the log's order. A trial here keeps what is
	// malformed out of the log.
	_, changes, err := view.Apply(manifest, registry.ApplyOptions{Replace: request.GetReplace()})
	revision := view.Revision()
	if !request.GetDryRun() {
		if !malformed(err) {
			revision, changes, err = s.commit(ctx, fsm.Command{Apply: &fsm.Apply{Manifest: manifest, Replace: request.GetReplace()}})
		}
		s.logRegistration(revision, changes, err)
	}
	if err != nil {
		return nil, err
	}
	reply := &api.ApplyResponse{Revision: revision, Stale: stale}
	for _, change := range changes {
		reply.Changes = append(reply.Changes, &api.Change{
			Kind: string(change.Kind), Outcome: string(change.Outcome), Module: change.Module,
			Name: change.Name, Id: change.ID, Fields: change.Fields, Detail: change.Detail,
		})
	}
	return reply, nil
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

func (s *Service) commit(ctx context.Context, command fsm.Command) (revision uint64, changes []registry.Change, err error) {
	command.Stamp = access.CallerOf(ctx).Stamp()
	result, err := s.Cluster.Propose(ctx, command)
	if err != nil {
		return 0, nil, clusterError(err)
	}
	if result.Refusal != nil {
		return 0, nil, result.Refusal
	}
	return result.Revision, result.Changes, nil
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

// GetRPC looks up one definition.
func (s *Service) GetRPC(ctx context.Context, request *api.GetRPCRequest) (*api.GetRPCResponse, error) {
	if err := s.admit(); err != nil {
		return nil, err
	}
	view, stale := s.currentRegistry(ctx)
	reply := &api.GetRPCResponse{Stale: stale}
	if def := view.Definition(request.GetId()); def != nil {
		reply.Registered, reply.Rpc = true, api.FromDefinition(def)
		reply.Rpc.Module = new(def.Module)
	}
	return reply, nil
}

// Dump returns the whole registry.
func (s *Service) Dump(ctx context.Context, _ *api.DumpRequest) (*api.DumpResponse, error) {
	if err := s.admit(); err != nil {
		return nil, err
	}
	view, stale := s.currentRegistry(ctx)
	return &api.DumpResponse{
		Revision: view.Revision(), Fingerprint: view.Fingerprint(), Stale: stale, Modules: api.FromManifest(view.Manifest()),
	}, nil
}

func (s *Service) logRegistry() {
	if !s.Logger.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	view := s.Cluster.State().Registry
	s.Logger.Debug("registry", "revision", view.Revision(), "fingerprint", view.Fingerprint())
	for _, module := range view.Manifest().Modules {
		s.Logger.Debug("registry module", "name", module.Name, "range", module.Range, "reserved_ids", module.ReservedIDs)
		for _, def := range module.RPCs {
			s.Logger.Debug("registry rpc", "name", def.FullName(), "id", def.ID, "rules", def)
		}
	}
}

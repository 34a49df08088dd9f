package service

import (
	"context"
	"log/slog"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/registry"
)

// currentRegistry holds every acknowledged registration, unless it is stale.
func (s *Service) currentRegistry(ctx context.Context) (view *registry.Registry, stale bool) {
	stale = !s.Cluster.CatchUp(ctx)
	return s.Cluster.State().Registry, stale
}

// RegisterRange gives a module its range.
func (s *Service) RegisterRange(ctx context.Context, request *api.RegisterRangeRequest) (*api.RegisterRangeResponse, error) {
	result, _, err := s.apply(ctx, &api.ApplyRequest{Modules: []*api.Module{
		{Name: request.GetModule(), Range: &api.Range{Min: request.GetMin(), Max: request.GetMax()}},
	}})
	if err != nil {
		return nil, err
	}
	return &api.RegisterRangeResponse{Outcome: string(soleChange(result.Changes).Outcome), Revision: result.Revision}, nil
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
		Authority:                  request.Authority,
		ToleranceMs:                request.ToleranceMs,
	}
	result, _, err := s.apply(ctx, &api.ApplyRequest{
		Modules: []*api.Module{{Name: request.GetModule(), Rpcs: []*api.Definition{def}}}, Replace: request.GetReplace(),
	})
	if err != nil {
		return nil, err
	}
	change := soleChange(result.Changes)
	return &api.RegisterRPCResponse{Outcome: string(change.Outcome), Revision: result.Revision, Fields: change.Fields}, nil
}

func soleChange(changes []registry.Change) registry.Change {
	if len(changes) == 0 {
		return registry.Change{Outcome: registry.Unchanged}
	}
	return changes[0]
}

// Apply applies a manifest, whole or not at all.
func (s *Service) Apply(ctx context.Context, request *api.ApplyRequest) (*api.ApplyResponse, error) {
	result, stale, err := s.apply(ctx, request)
	if err != nil {
		return nil, err
	}
	return &api.ApplyResponse{Revision: result.Revision, Changes: wireChanges(result.Changes), Stale: stale}, nil
}

func (s *Service) apply(ctx context.Context, request *api.ApplyRequest) (_ fsm.Result, stale bool, err error) {
	if err := s.admit(); err != nil {
		return fsm.Result{}, false, err
	}
	for _, module := range request.GetModules() {
		for _, def := range module.GetRpcs() {
			if def.GetModule() != "" && def.GetModule() != module.GetName() {
				return fsm.Result{}, false, api.Errorf(api.CodeInvalidArgument, "%.64q names module %.64q, but stands in %.64q", def.GetName(), def.GetModule(), module.GetName())
			}
		}
	}
	// Whether a version replaces anything is known only in the log's order.
	command := &fsm.Apply{Manifest: api.ToManifest(request.GetModules()), Replace: request.GetReplace(), AddOnly: access.CallerOf(ctx).MayOnlyAdd()}
	return s.write(ctx, fsm.Command{Apply: command}, request.GetDryRun())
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

// Dump returns the whole registry, or one of its modules.
func (s *Service) Dump(ctx context.Context, request *api.DumpRequest) (*api.DumpResponse, error) {
	if err := s.admit(); err != nil {
		return nil, err
	}
	view, stale := s.currentRegistry(ctx)
	var manifest registry.Manifest
	if name := request.GetModule(); name == "" {
		manifest = view.Manifest()
	} else if module, registered := view.Module(name); registered {
		manifest.Modules = []registry.Module{module}
	} else {
		return nil, api.Errorf(api.CodeNotFound, "there is no module %.64q", name)
	}
	reply := &api.DumpResponse{Revision: view.Revision(), Fingerprint: view.Fingerprint(), Stale: stale, Modules: api.FromManifest(manifest)}
	if request.GetFingerprints() {
		reply.Fingerprints = api.Fingerprints(view, manifest.Modules)
	}
	return reply, nil
}

func (s *Service) logRegistry() {
	if !s.Logger.Enabled(context.Background(), slog.LevelDebug) {
		return
	}
	view := s.Cluster.State().Registry
	s.Logger.Debug("registry", "revision", view.Revision(), "fingerprint", view.Fingerprint())
	for _, module := range view.Manifest().Modules {
		s.Logger.Debug("registry module", "name", module.Name, "version", module.Version, "range", module.Range, "reserved_ids", module.ReservedIDs)
		for _, def := range module.RPCs {
			s.Logger.Debug("registry rpc", "name", def.FullName(), "id", def.ID, "rules", def)
		}
	}
}

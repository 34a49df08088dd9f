package service

import (
	"context"
	"fmt"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/registry"
)

// readingManifest lets the process read one manifest at a time. A door weighs a request
// by its size, but YAML can take a hundred times that.
var readingManifest = make(chan struct{}, 1)

// Diff says what a manifest would change. To find it at fault is a success.
func (s *Service) Diff(ctx context.Context, request *api.DiffRequest) (*api.DiffResponse, error) {
	if err := s.admit(); err != nil {
		return nil, err
	}
	view, stale := s.currentRegistry(ctx)
	select {
	case readingManifest <- struct{}{}:
		defer func() { <-readingManifest }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var changes []registry.Change
	manifest, err := registry.ParseManifest([]byte(request.GetManifest()))
	if err == nil {
		_, changes, err = view.Apply(manifest, registry.ApplyOptions{Replace: request.GetReplace()})
	}
	reply := &api.DiffResponse{Revision: view.Revision(), Changes: wireChanges(changes), Stale: stale}
	if err != nil {
		reply.Conflicts = api.AsError(err).GetConflicts()
	}
	return reply, nil
}

// Handshake says how the presented modules differ from the registry.
func (s *Service) Handshake(ctx context.Context, request *api.HandshakeRequest) (*api.HandshakeResponse, error) {
	if len(request.GetModules()) == 0 {
		return nil, api.Errorf(api.CodeInvalidArgument, "modules is required")
	}
	seen := map[string]bool{}
	for _, module := range request.GetModules() {
		if err := s.admit(need("module name", module.GetName()), optional("fingerprint", module.GetFingerprint())); err != nil {
			return nil, err
		}
		if module.GetVersion() < 0 {
			return nil, api.Errorf(api.CodeInvalidArgument, "%s: version must not be negative, and is %d", module.GetName(), module.GetVersion())
		}
		if seen[module.GetName()] {
			return nil, api.Errorf(api.CodeInvalidArgument, "%s is presented twice", module.GetName())
		}
		seen[module.GetName()] = true
	}
	reply := &api.HandshakeResponse{Stale: !s.Cluster.CatchUp(ctx)}
	state := s.Cluster.State()
	for _, module := range request.GetModules() {
		mismatches, err := mismatchesOf(state, module)
		if err != nil {
			return nil, err
		}
		for _, m := range mismatches {
			reply.Mismatches = append(reply.Mismatches, &api.Mismatch{
				Reason: string(m.Reason), Module: m.Module, Name: m.Name, Id: m.ID, Fields: m.Fields, Detail: m.Detail,
			})
		}
	}
	reply.Match, reply.Revision = len(reply.GetMismatches()) == 0, state.Registry.Revision()
	return reply, nil
}

// mismatchesOf goes by the most telling of what was presented.
func mismatchesOf(state *fsm.State, theirs *api.PresentedModule) ([]registry.Mismatch, error) {
	name := theirs.GetName()
	if len(theirs.GetRpcs()) > 0 {
		return state.Registry.Compare(api.ToManifest([]*api.Module{{Name: name, Rpcs: theirs.GetRpcs()}}).Modules[0])
	}
	if len(theirs.GetRpcFingerprints()) > 0 {
		byID := map[int32]string{}
		for _, rpc := range theirs.GetRpcFingerprints() {
			if rpc.GetFingerprint() == "" || byID[rpc.GetId()] != "" {
				return nil, api.Errorf(api.CodeInvalidArgument, "%s: id %d needs exactly one fingerprint", name, rpc.GetId())
			}
			byID[rpc.GetId()] = rpc.GetFingerprint()
		}
		return state.Registry.CompareFingerprints(name, byID), nil
	}

	release, matches := "fingerprint "+theirs.GetFingerprint(), func(e fsm.Edit) bool { return e.Fingerprint == theirs.GetFingerprint() }
	switch {
	case theirs.GetFingerprint() != "":
	case theirs.GetVersion() > 0:
		release, matches = fmt.Sprint("version ", theirs.GetVersion()), func(e fsm.Edit) bool { return e.Version == theirs.GetVersion() }
	default:
		return state.Registry.Compare(registry.Module{Name: name}) // it has no RPCs
	}
	switch now, registered := state.Registry.Summary(name); {
	case !registered:
		return []registry.Mismatch{{Reason: registry.UnknownModule, Module: name}}, nil
	case matches(fsm.Edit{Version: now.Version, Fingerprint: now.Fingerprint}):
		return nil, nil
	}
	if earlier, found := state.ModuleAsOf(name, matches); found {
		return state.Registry.Compare(earlier)
	}
	return []registry.Mismatch{{Reason: registry.UnknownRelease, Module: name, Detail: release + " is not in the module's history"}}, nil
}

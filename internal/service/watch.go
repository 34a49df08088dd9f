package service

import (
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/fsm"
	"github.com/shardwarden/shardwarden/registry"
)

// itemsPerPart keeps a part below the 4 MiB that gRPC clients take by default.
const itemsPerPart = 2000

const reachPause = 100 * time.Millisecond

// WatchRegistry sends the registry and then its changes, until ctx ends or the
// node drains. A slow watcher gets several changes at once; nothing queues.
// A change of members sends an empty update, which tells clients to look them up.
func (s *Service) WatchRegistry(ctx context.Context, request *api.WatchRegistryRequest, send func(*api.WatchRegistryResponse) error) error {
	if err := s.Ready(); err != nil {
		return err
	}
	held, revision := request.GetFingerprint(), uint64(0)
	if err := s.reach(ctx, held); err != nil {
		return err
	}
	var addresses []string
	for first := true; ; first = false {
		state, current := s.Cluster.State(), s.grpcAddresses()
		if first || state.Registry.Fingerprint() != held || state.Registry.Revision() != revision || !slices.Equal(current, addresses) {
			if err := sendUpdate(state, held, send); err != nil {
				return err
			}
			held, revision, addresses = state.Registry.Fingerprint(), state.Registry.Revision(), current
		}
		select {
		case <-state.Superseded():
		case <-s.draining:
			return s.Ready()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// reach waits until this node is not behind a watcher's copy. Content that a node
// without a leader has never seen may be newer than its own.
func (s *Service) reach(ctx context.Context, fingerprint string) error {
	for !s.Cluster.CatchUp(ctx) && fingerprint != "" {
		if _, known := s.Cluster.State().ChangesSince(fingerprint); known {
			break
		}
		select {
		case <-time.After(reachPause):
		case <-s.draining:
			return s.Ready()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *Service) grpcAddresses() (addresses []string) {
	for _, member := range s.Cluster.Members() {
		addresses = append(addresses, member.GRPCAddress)
	}
	return addresses
}

func sendUpdate(state *fsm.State, held string, send func(*api.WatchRegistryResponse) error) error {
	changes, known := state.ChangesSince(held)
	if !known {
		changes = state.Registry.Manifest()
	}
	parts := split(changes)
	for i, part := range parts {
		err := send(&api.WatchRegistryResponse{
			Revision: state.Registry.Revision(), Fingerprint: state.Registry.Fingerprint(),
			StartOver: i == 0 && !known, Modules: api.FromManifest(part), More: i < len(parts)-1,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// split returns at least one part.
func split(manifest registry.Manifest) []registry.Manifest {
	parts, items := []registry.Manifest{{}}, 0
	add := func(of *registry.Module, piece registry.Module) {
		piece.Name, piece.Version, piece.RolledBackFrom = of.Name, of.Version, of.RolledBackFrom
		if items >= itemsPerPart {
			parts, items = append(parts, registry.Manifest{}), 0
		}
		last := &parts[len(parts)-1]
		last.Modules, items = append(last.Modules, piece), items+1+len(piece.RPCs)+len(piece.ReservedIDs)
	}
	for _, module := range manifest.Modules {
		if module.Range != nil || len(module.ReservedIDs)+len(module.RPCs) == 0 {
			add(&module, registry.Module{Range: module.Range})
		}
		for ids := range slices.Chunk(module.ReservedIDs, itemsPerPart) {
			add(&module, registry.Module{ReservedIDs: ids})
		}
		for rpcs := range slices.Chunk(module.RPCs, itemsPerPart) {
			add(&module, registry.Module{RPCs: rpcs})
		}
	}
	return parts
}

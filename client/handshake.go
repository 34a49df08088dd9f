package client

import (
	"context"
	"maps"
	"slices"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// Presented is what a shard or a game client knows of a module. Of the fields after
// the name, the last that is set counts.
type Presented struct {
	Name string
	// Version and Fingerprint tell which RPCs differ if the module's history has them.
	Version     int32
	Fingerprint string
	// RPCFingerprints is by id. "shardwarden export --format fingerprints" prints them.
	RPCFingerprints map[int32]string
	RPCs            []registry.Definition
}

// Handshake lists the RPCs in which the presented modules depart from the registry.
// They match if it lists nothing.
func (c *Client) Handshake(ctx context.Context, modules ...Presented) ([]registry.Mismatch, error) {
	request := &api.HandshakeRequest{}
	for _, module := range modules {
		wire, err := module.wire()
		if err != nil {
			return nil, api.AsError(err)
		}
		request.Modules = append(request.Modules, wire)
	}
	reply, err := unary(ctx, c, api.ShardwardenClient.Handshake, request)
	var mismatches []registry.Mismatch
	for _, m := range reply.GetMismatches() {
		mismatches = append(mismatches, registry.Mismatch{
			Reason: registry.MismatchReason(m.GetReason()), Module: m.GetModule(), Name: m.GetName(), ID: m.GetId(), Fields: m.GetFields(), Detail: m.GetDetail(),
		})
	}
	return mismatches, err
}

// wire checks every text, since a game client may have chosen it.
func (p *Presented) wire() (*api.PresentedModule, error) {
	manifest := registry.Manifest{Modules: []registry.Module{{Name: p.Name, RPCs: p.RPCs}}}
	if err := malformedText(manifest); err != nil {
		return nil, err
	}
	wire := &api.PresentedModule{Name: p.Name, Version: p.Version, Fingerprint: p.Fingerprint, Rpcs: api.FromManifest(manifest)[0].GetRpcs()}
	for _, id := range slices.Sorted(maps.Keys(p.RPCFingerprints)) {
		if err := registry.CheckText("fingerprint", p.RPCFingerprints[id]); err != nil {
			return nil, err
		}
		wire.RpcFingerprints = append(wire.RpcFingerprints, &api.RPCFingerprint{Id: id, Fingerprint: p.RPCFingerprints[id]})
	}
	return wire, registry.CheckText("fingerprint", p.Fingerprint)
}

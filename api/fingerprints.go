package api

import "github.com/shardwarden/shardwarden/registry"

// Fingerprints returns the fingerprints of modules and of their RPCs that are not retired,
// for a [HandshakeRequest]. The modules must be those of view.
func Fingerprints(view *registry.Registry, modules []registry.Module) []*PresentedModule {
	presented := make([]*PresentedModule, len(modules))
	for i, module := range modules {
		summary, _ := view.Summary(module.Name)
		presented[i] = &PresentedModule{Name: module.Name, Version: module.Version, Fingerprint: summary.Fingerprint}
		for j := range module.RPCs {
			if def := &module.RPCs[j]; !def.Retired {
				presented[i].RpcFingerprints = append(presented[i].RpcFingerprints, &RPCFingerprint{Id: def.ID, Fingerprint: def.Fingerprint()})
			}
		}
	}
	return presented
}

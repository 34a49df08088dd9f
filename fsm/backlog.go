package fsm

import (
	"slices"

	"github.com/shardwarden/shardwarden/registry"
)

// A watcher that is further behind than either bound gets the whole registry.
const (
	historySteps = 256
	historyItems = 50_000
)

// history is the latest changes to the registry, oldest first. It is local to a
// node and starts empty after a restore or a purge.
type history []*step

type step struct {
	from    string // the fingerprint before it
	modules []registry.Module
	items   int
}

func newStep(before, after *registry.Registry, changes []registry.Change) *step {
	out := &step{from: before.Fingerprint(), items: len(changes)}
	for _, change := range changes {
		if !change.TookEffect() {
			continue
		}
		if len(out.modules) == 0 || out.modules[len(out.modules)-1].Name != change.Module {
			now, _ := after.Summary(change.Module)
			out.modules = append(out.modules, registry.Module{Name: now.Name, Version: now.Version, RolledBackFrom: now.RolledBackFrom})
		}
		switch module := &out.modules[len(out.modules)-1]; change.Kind {
		case registry.KindVersion:
		case registry.KindRange:
			now, _ := after.Summary(change.Module)
			module.Range = now.Range
		case registry.KindReservedID:
			module.ReservedIDs = append(module.ReservedIDs, change.ID)
		case registry.KindRPC:
			module.RPCs = append(module.RPCs, *after.Definition(change.ID))
		}
	}
	return out
}

func (h history) with(next *step) history {
	keep, items := len(h), next.items
	for keep > 0 && len(h)-keep+1 < historySteps && items+h[keep-1].items <= historyItems {
		keep--
		items += h[keep].items
	}
	return append(slices.Clone(h[keep:]), next)
}

// ChangesSince returns what to merge, in order, into a copy of the registry that
// has the given fingerprint. It is not ok if that content is unknown or too old.
func (s *State) ChangesSince(fingerprint string) (changes registry.Manifest, ok bool) {
	if fingerprint == s.Registry.Fingerprint() {
		return changes, true
	}
	for i, step := range slices.Backward(s.history) {
		if step.from == fingerprint {
			for _, later := range s.history[i:] {
				changes.Modules = append(changes.Modules, later.modules...)
			}
			return changes, true
		}
	}
	return changes, false
}

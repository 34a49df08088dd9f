package registry

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// Summary describes a module without listing its RPCs, so it is cheap to get.
type Summary struct {
	Name           string `json:"name"`
	Version        int32  `json:"version,omitempty"`
	RolledBackFrom int32  `json:"rolled_back_from,omitempty"`
	// Range is nil for a module that has none.
	Range *Range `json:"range,omitempty"`
	// Fingerprint covers only the RPCs that are not retired. So it can be computed from a
	// manifest alone, whatever earlier versions the module had.
	Fingerprint string `json:"fingerprint"`
	// RPCs counts all definitions, including the Retired ones.
	RPCs        int `json:"rpcs"`
	Retired     int `json:"retired"`
	ReservedIDs int `json:"reserved_ids"`
}

func (m *moduleState) summary(name string) Summary {
	return Summary{
		Name: name, Version: m.version, RolledBackFrom: m.rolledBackFrom, Range: m.header(name).Range,
		Fingerprint: m.live.String(), RPCs: m.rpcs, Retired: m.retired, ReservedIDs: m.reservedIDs,
	}
}

// Summary looks up one module.
func (r *Registry) Summary(module string) (_ Summary, registered bool) {
	state, registered := r.modules.Get(module)
	return state.summary(module), registered
}

// Summaries yields the modules by name, starting at from.
func (r *Registry) Summaries(from string) iter.Seq[Summary] {
	return func(yield func(Summary) bool) {
		r.modules.Ascend(from, func(name string, state moduleState) bool { return yield(state.summary(name)) })
	}
}

// Definitions yields the definitions by id, starting at from. They must not be
// modified.
func (r *Registry) Definitions(from int32) iter.Seq[*Definition] {
	return func(yield func(*Definition) bool) {
		r.definitions.Ascend(from, func(_ int32, def *Definition) bool { return yield(def) })
	}
}

// Named returns the definition with that [Definition.FullName], or nil. The result must
// not be modified.
func (r *Registry) Named(fullName string) *Definition {
	// Module names and RPC names may both contain dots, so try each dot.
	for at := range len(fullName) {
		if fullName[at] != '.' {
			continue
		}
		if id, known := r.ids.Get(nameKey(fullName[:at], fullName[at+1:])); known {
			return r.Definition(id)
		}
	}
	return nil
}

// ReservedIDs yields a module's reserved ids, ascending.
func (r *Registry) ReservedIDs(module string) iter.Seq[int32] {
	return idsOf(r.reservedBy, module)
}

// Module returns one module as it appears in [Registry.Manifest].
func (r *Registry) Module(name string) (_ Module, registered bool) {
	state, registered := r.modules.Get(name)
	module := state.header(name)
	module.ReservedIDs = slices.Collect(r.ReservedIDs(name))
	for _, def := range r.definitionsOf(name) {
		module.RPCs = append(module.RPCs, *def)
	}
	return module, registered
}

// definitionsOf returns a module's definitions by id.
func (r *Registry) definitionsOf(module string) (defs []*Definition) {
	for id := range idsOf(r.ids, module) {
		defs = append(defs, r.Definition(id))
	}
	slices.SortFunc(defs, func(a, b *Definition) int { return cmp.Compare(a.ID, b.ID) })
	return defs
}

func idsOf(index *btree.Map[string, int32], module string) iter.Seq[int32] {
	prefix := nameKey(module, "")
	return func(yield func(int32) bool) {
		index.Ascend(prefix, func(key string, id int32) bool { return strings.HasPrefix(key, prefix) && yield(id) })
	}
}

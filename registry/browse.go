package registry

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// Summary is what can be said of a module without a walk over its ids.
type Summary struct {
	Name           string `json:"name"`
	Version        int32  `json:"version,omitempty"`
	RolledBackFrom int32  `json:"rolled_back_from,omitempty"`
	// Range is nil for a module that has none.
	Range *Range `json:"range,omitempty"`
	// Fingerprint covers the RPCs that are not retired, and nothing else. So it follows
	// from a manifest alone, whatever the module has been before.
	Fingerprint string `json:"fingerprint"`
	// RPCs counts the definitions, of which Retired are retired.
	RPCs        int `json:"rpcs"`
	Retired     int `json:"retired"`
	ReservedIDs int `json:"reserved_ids"`
}

func (h *holding) summary(name string) Summary {
	return Summary{name, h.version, h.rolledBackFrom, h.outline(name).Range, h.live.String(), h.rpcs, h.retired, h.reservedIDs}
}

// Summary looks up one module.
func (r *Registry) Summary(module string) (_ Summary, registered bool) {
	held, registered := r.modules.Get(module)
	return held.summary(module), registered
}

// Summaries yields the modules by name, starting at from.
func (r *Registry) Summaries(from string) iter.Seq[Summary] {
	return func(yield func(Summary) bool) {
		r.modules.Ascend(from, func(name string, held holding) bool { return yield(held.summary(name)) })
	}
}

// Definitions yields the definitions by id, starting at from. They must not be
// modified.
func (r *Registry) Definitions(from int32) iter.Seq[*Definition] {
	return func(yield func(*Definition) bool) {
		r.definitions.Ascend(from, func(_ int32, def *Definition) bool { return yield(def) })
	}
}

// ReservedIDs yields a module's reserved ids, ascending.
func (r *Registry) ReservedIDs(module string) iter.Seq[int32] {
	return idsOf(r.reservedBy, module)
}

// Module returns one module as it stands in [Registry.Manifest].
func (r *Registry) Module(name string) (_ Module, registered bool) {
	held, registered := r.modules.Get(name)
	module := held.outline(name)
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

package registry

import (
	"fmt"
	"strings"
)

// RollBack gives a module the version and the RPCs of earlier, which is what
// [Registry.Module] once returned. No id is freed: the range and the reserved ids stay,
// and RPCs that came later are retired. The versions that it had since stay superseded.
func (r *Registry) RollBack(earlier Module) (*Registry, []Change, error) {
	held, registered := r.modules.Get(earlier.Name)
	if !registered {
		return nil, nil, unknownModule(earlier.Name)
	}
	d := r.draft()
	wanted, names := map[int32]*Definition{}, map[string]bool{}
	defs, _ := earlier.definitions()
	for _, def := range defs {
		if old := r.Definition(def.ID); old == nil || old.Module != def.Module || names[def.Name] {
			d.refuse(InvalidArgument, "%s never had %s as id %d", earlier.Name, truncate(def.Name), def.ID)
		}
		d.soundDefinition(def)
		def.RenamedFrom, wanted[def.ID], names[def.Name] = "", def, true
	}
	if !d.sound(earlier.Name+": ", earlier.problems()) || d.found > 0 {
		return d.finish()
	}

	next := release{version: earlier.Version}
	if held.newest() > next.version {
		next.rolledBackFrom = held.newest()
	}
	d.setRelease(earlier.Name, next)
	for _, old := range r.definitionsOf(earlier.Name) {
		def := wanted[old.ID]
		if def == nil {
			def = old.retired()
			def.Name = spareName(def, names)
		}
		d.define(def)
	}
	return d.finish()
}

// spareName is def's own, unless a rollback gives that back to the RPC that had it first.
func spareName(def *Definition, taken map[string]bool) string {
	name := def.Name
	for n := int64(def.ID); taken[name]; n++ {
		name = numbered(def.Name, n)
	}
	taken[name] = true
	return name
}

func numbered(name string, n int64) string {
	suffix := fmt.Sprintf("_%d", n)
	return strings.ToValidUTF8(name[:min(len(name), MaxTextBytes-len(suffix))], "") + suffix
}

// Purge removes a module and frees its ids. A built-in module keeps the range that it
// has in every new registry.
func (r *Registry) Purge(module string) (*Registry, []Change, error) {
	if _, registered := r.modules.Get(module); !registered {
		return nil, nil, unknownModule(module)
	}
	var keep *Range
	for _, builtIn := range ragManifest().Modules {
		if held, _ := r.modules.Get(module); builtIn.Name == module && held.span != nil && held.span.covers(*builtIn.Range) {
			keep = builtIn.Range
		}
	}
	d := r.draft()
	d.remove(module, keep)
	return d.finish()
}

func unknownModule(name string) error {
	return refuse(NotFound, "there is no module %q", truncate(name))
}

package registry

import "fmt"

// applyModule decides by the versions what a module of a manifest may do.
func (a *application) applyModule(module *Module) {
	var found problems
	if found.name("module name", module.Name); !a.sound("", found) || !a.sound(module.Name+": ", module.problems()) {
		return
	}
	offered := module.release()
	if versioned, met := a.versioned[module.Name]; met && (versioned || offered.newest() > 0) {
		a.refuse(InvalidArgument, "%s: is listed twice; a module with a version must be declared in one piece", module.Name)
		return
	}
	a.versioned[module.Name] = offered.newest() > 0

	switch held, _ := a.modules.Get(module.Name); {
	case offered.newest() > held.newest():
		a.upgrade(module, &held)
	case offered.version != held.version:
		a.supersede(module, held.release)
	case offered.newest() == 0:
		a.applyItems(module)
	default:
		for _, change := range a.applyWhole(module) {
			a.refuse(VersionConflict, "%s: version %s is registered with other content; as a higher version, this would have %s", module.Name, held.release, change)
		}
	}
}

func (a *application) upgrade(module *Module, held *holding) {
	if a.addOnly && (held.newest() > 0 || held.rpcs > 0 || held.reservedIDs > 0) {
		a.refuse(PermissionDenied, "%s: cannot go from version %s to %s: %s", module.Name, held.release, module.release(), whoMayUpdate)
		return
	}
	a.setRelease(module.Name, module.release())
	for _, change := range a.applyWhole(module) {
		if a.addOnly && change.Outcome != Created {
			a.refuse(PermissionDenied, "%s: version %s would have %s: %s", module.Name, module.release(), change, whoMayUpdate)
		}
	}
}

const whoMayUpdate = "that takes a token that names the module, or an admin token"

// applyWhole also retires the RPCs that module omits. It returns what took effect.
func (a *application) applyWhole(module *Module) (effects []Change) {
	first, before := len(a.changes), a.found
	// An RPC that was refused is not reported again as omitted.
	if a.applyItems(module); a.found == before {
		for _, def := range a.definitionsOf(module.Name) {
			if a.declared[def.ID] == nil {
				a.define(def.retired())
			}
		}
	}
	for _, change := range a.changes[first:] {
		if change.TookEffect() {
			effects = append(effects, change)
		}
	}
	return effects
}

// supersede changes nothing, and refuses only what is malformed: an old shard's
// names and ids need not fit any more.
func (a *application) supersede(module *Module, held release) {
	if module.Range != nil {
		a.sound(module.Name+": range ", module.Range.problems())
	}
	defs, _ := module.definitions()
	for _, def := range defs {
		a.soundDefinition(def)
	}
	if !a.superseded[module.Name] && (module.release().newest() > 0 || !a.holds(module, defs)) {
		a.superseded[module.Name] = true
		a.changes = append(a.changes, Change{
			Kind: KindVersion, Outcome: Superseded, Module: module.Name, Detail: fmt.Sprintf("%s; the registry has %s", module.release(), held),
		})
	}
}

// holds reports whether every item of module is registered exactly so.
func (r *Registry) holds(module *Module, defs []*Definition) bool {
	if held, _ := r.modules.Get(module.Name); module.Range != nil && (held.span == nil || *held.span != *module.Range) {
		return false
	}
	for _, id := range module.ReservedIDs {
		if owner, _ := r.reserved.Get(id); owner != module.Name {
			return false
		}
	}
	for _, def := range defs {
		if old := r.Definition(def.ID); old == nil || *old != *def {
			return false
		}
	}
	return len(module.Retire) == 0
}

// definitions returns normalized copies of the RPCs, retired where Retire says so, and
// the names in Retire that are not among them.
func (m *Module) definitions() (defs []*Definition, unlisted []string) {
	pending := map[string]bool{}
	for _, name := range m.Retire {
		pending[name] = true
	}
	for i := range m.RPCs {
		def := m.RPCs[i].normalized(m.Name)
		if _, named := pending[def.Name]; named {
			def.Retired, pending[def.Name] = true, false
		}
		defs = append(defs, def)
	}
	for _, name := range m.Retire {
		if pending[name] {
			unlisted, pending[name] = append(unlisted, name), false
		}
	}
	return defs, unlisted
}

func (d *Definition) retired() *Definition {
	out := *d
	out.Retired = true
	return &out
}

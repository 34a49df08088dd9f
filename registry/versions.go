package registry

import "fmt"

// applyModule compares the module's version with the registered one, and acts on that.
func (a *applier) applyModule(module *Module) {
	var found problems
	found.name("module name", module.Name)
	if !a.valid("", found) || !a.valid(module.Name+": ", module.validate()) {
		return
	}
	offered := module.release()
	if versioned, listed := a.versioned[module.Name]; listed && (versioned || offered.newest() > 0) {
		a.refuse(InvalidArgument, "%s: is listed twice; a module with a version must be declared in one piece", module.Name)
		return
	}
	a.versioned[module.Name] = offered.newest() > 0

	state, _ := a.modules.Get(module.Name)
	switch {
	case offered.newest() > state.newest():
		a.upgrade(module, &state)
	case offered.version != state.version:
		a.supersede(module, state.release)
	case offered.newest() == 0:
		a.applyItems(module)
	default:
		for _, change := range a.applyWhole(module) {
			a.refuse(VersionConflict, "%s: version %s is registered with other content; as a higher version, this would have %s", module.Name, state.release, change)
		}
	}
}

func (a *applier) upgrade(module *Module, state *moduleState) {
	if a.addOnly && (state.newest() > 0 || state.rpcs > 0 || state.reservedIDs > 0) {
		a.refuse(PermissionDenied, "%s: cannot go from version %s to %s: %s", module.Name, state.release, module.release(), whoMayUpdate)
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

// applyWhole applies a module with a version, and retires the RPCs that it omits. It
// returns the changes that took effect.
func (a *applier) applyWhole(module *Module) (effects []Change) {
	first := len(a.changes)
	before := a.conflictCount
	a.applyItems(module)
	// An RPC that was refused is not reported again as omitted.
	if a.conflictCount == before {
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

// supersede handles an older version. It changes nothing, and refuses only what is
// malformed: an old shard's names and ids need not match the registry.
func (a *applier) supersede(module *Module, registered release) {
	if module.Range != nil {
		a.valid(module.Name+": range ", module.Range.validate())
	}
	defs, _ := module.definitions()
	for _, def := range defs {
		a.validDefinition(def)
	}
	if !a.superseded[module.Name] && (module.release().newest() > 0 || !a.contains(module, defs)) {
		a.superseded[module.Name] = true
		a.changes = append(a.changes, Change{
			Kind: KindVersion, Outcome: Superseded, Module: module.Name, Detail: fmt.Sprintf("%s; the registry has %s", module.release(), registered),
		})
	}
}

// contains reports whether every item of module is registered as declared.
func (r *Registry) contains(module *Module, defs []*Definition) bool {
	state, _ := r.modules.Get(module.Name)
	if module.Range != nil && (state.span == nil || *state.span != *module.Range) {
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
			def.Retired = true
			pending[def.Name] = false
		}
		defs = append(defs, def)
	}
	for _, name := range m.Retire {
		if pending[name] {
			unlisted = append(unlisted, name)
			pending[name] = false
		}
	}
	return defs, unlisted
}

func (d *Definition) retired() *Definition {
	out := *d
	out.Retired = true
	return &out
}

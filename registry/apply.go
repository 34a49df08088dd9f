package registry

import "slices"

// ApplyOptions modify [Registry.Apply].
type ApplyOptions struct {
	// Replace changes the rules of definitions that are registered with others. It
	// has no say over a module with a version.
	Replace bool
}

// Apply returns the registry that results from manifest, and what changed. The
// error is a [*Refusal]. The receiver stays as it is either way.
func (r *Registry) Apply(manifest Manifest, options ApplyOptions) (*Registry, []Change, error) {
	return r.apply(manifest, &application{replace: options.Replace})
}

// Add is [Registry.Apply] for one who may change nothing that is registered. It refuses
// a higher version of a module that has more than a range, since that version would
// supersede the owner's manifests.
func (r *Registry) Add(manifest Manifest) (*Registry, []Change, error) {
	return r.apply(manifest, &application{addOnly: true})
}

func (r *Registry) apply(manifest Manifest, a *application) (*Registry, []Change, error) {
	a.draft, a.declared, a.versioned, a.superseded = r.draft(), map[int32]*Definition{}, map[string]bool{}, map[string]bool{}
	retiring := 0
	for i := range manifest.Modules {
		// Each name may be answered with a change, and YAML's aliases multiply them.
		if retiring += len(manifest.Modules[i].Retire); retiring > maxDefinitions {
			return nil, nil, refuse(LimitExceeded, "retire has more than %d names in all, which is the limit", maxDefinitions)
		}
		a.applyModule(&manifest.Modules[i])
	}
	return a.finish()
}

// An application is one manifest on its way into a draft.
type application struct {
	*draft
	replace, addOnly bool
	declared         map[int32]*Definition
	// renaming has the ids to which the module at hand gives another name.
	renaming map[int32]bool
	// versioned has every module met so far, and says whether it came with a version.
	versioned  map[string]bool
	superseded map[string]bool
}

// applyItems lets a module with a version replace, rename and grow.
func (a *application) applyItems(module *Module) {
	versioned := module.release().newest() > 0
	// RPCs are judged against the range that the manifest means them to have, so
	// that a refused range is not reported again for each of them.
	if module.Range != nil {
		a.applyRange(module)
	}
	span := module.Range
	if held, _ := a.modules.Get(module.Name); span == nil || held.span != nil && held.span.covers(*span) {
		span = held.span
	}
	for _, id := range module.ReservedIDs {
		a.applyReservedID(module.Name, id)
	}
	defs, unlisted := module.definitions()
	a.renaming = nil
	if versioned {
		a.renaming = a.renamedBy(defs)
	}
	for _, def := range defs {
		a.applyDefinition(def, span, versioned)
	}
	for _, name := range unlisted {
		if id, named := a.ids.Get(nameKey(module.Name, name)); named {
			a.settle(a.Definition(id).retired(), versioned)
		} else {
			// No fault: the manifest must also suit a cluster that never had the RPC.
			a.changes = append(a.changes, Change{Kind: KindRPC, Outcome: Unchanged, Module: module.Name, Name: name, Detail: "not registered, so there is nothing to retire"})
		}
	}
}

func (a *application) applyRange(module *Module) {
	name, span := module.Name, *module.Range
	if !a.sound(name+": range ", span.problems()) {
		return
	}
	switch held, _ := a.modules.Get(name); {
	case held.span == nil:
	case *held.span == span:
		return
	case held.rolledBackFrom > 0 && held.version == module.Version && held.span.covers(span):
		return // it grew in a version that was rolled back
	case module.release().newest() == 0:
		a.refuse(RangeExists, "%s: cannot have range %s: it already owns %s", name, span, held.span)
		return
	case !span.covers(*held.span):
		a.refuse(RangeExists, "%s: cannot have range %s: it already owns %s, and a range can only grow", name, span, held.span)
		return
	}
	before := a.found
	for _, other := range slices.Backward(a.overlapping(span, maxConflicts+2-a.found)) {
		if other.module != name {
			a.refuse(RangeOverlap, "%s: range %s overlaps %s of %s", name, span, other.Range, other.module)
		}
	}
	a.reserved.Ascend(span.Min, func(id int32, owner string) bool {
		if id <= span.Max && owner != name {
			a.refuse(RangeOverlap, "%s: range %s covers id %d, reserved by %s", name, span, id, owner)
		}
		return id < span.Max && a.found <= maxConflicts
	})
	if a.found == before {
		a.setRange(name, span)
	}
}

func (a *application) applyReservedID(module string, id int32) {
	if owner, taken := a.reserved.Get(id); taken {
		if owner != module {
			a.refuse(IDTaken, "%s: id %d is reserved by %s", module, id, owner)
		}
		return
	}
	if around := a.overlapping(Range{id, id}, 1); len(around) > 0 && around[0].module != module {
		if holder := a.Definition(id); holder != nil {
			a.refuse(IDTaken, "%s: id %d is %s", module, id, holder.FullName())
		} else {
			a.refuse(IDTaken, "%s: id %d is in range %s of %s", module, id, around[0].Range, around[0].module)
		}
		return
	}
	a.reserve(module, id)
}

func (a *application) applyDefinition(def *Definition, span *Range, versioned bool) {
	if !a.soundDefinition(def) {
		return
	}
	before := a.found
	a.checkID(def, span, versioned)
	if a.checkName(def); a.found > before {
		return
	}
	def.RenamedFrom = ""
	if twin := a.declared[def.ID]; twin != nil {
		if _, detail := twin.differences(def); detail != "" {
			a.refuse(InvalidArgument, "%s: declared twice with different rules (%s)", def.FullName(), detail)
		}
		return
	}
	a.declared[def.ID] = def
	a.settle(def, versioned)
}

// settle decides between def and the rules that its id has.
func (a *application) settle(def *Definition, versioned bool) {
	if old := a.Definition(def.ID); old == nil || *old == *def || versioned || a.replace {
		a.define(def)
	} else {
		change := def.ChangeFrom(nil)
		change.Outcome = Differs
		change.Fields, change.Detail = old.differences(def)
		a.changes = append(a.changes, change)
	}
}

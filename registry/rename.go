package registry

import "strings"

// nameSeparator is between the names in [Definition.RenamedFrom].
const nameSeparator = ","

// hadName reports whether RenamedFrom lists name. A name may contain the separator, so
// the list cannot simply be split.
func (d *Definition) hadName(name string) bool {
	return d.RenamedFrom != "" && strings.Contains(delimited(d.RenamedFrom), delimited(name))
}

func delimited(names string) string {
	return nameSeparator + strings.ReplaceAll(names, nameSeparator+" ", nameSeparator) + nameSeparator
}

// renamedBy returns the registered ids that defs call by another name.
func (r *Registry) renamedBy(defs []*Definition) map[int32]bool {
	ids := map[int32]bool{}
	for _, def := range defs {
		if old := r.Definition(def.ID); old != nil && old.Name != def.Name {
			ids[def.ID] = true
		}
	}
	return ids
}

// checkID refuses an id that is not the module's, or that belongs to another RPC.
func (a *applier) checkID(def *Definition, span *Range, versioned bool) {
	existing := a.Definition(def.ID)
	owner, _ := a.reserved.Get(def.ID)
	owned := owner == def.Module || span != nil && span.contains(def.ID)
	switch {
	case !owned && span == nil:
		a.refuse(NoRange, "%s: module %s has no range; register one first", def.FullName(), def.Module)
	case !owned && existing != nil:
		a.refuse(IDOutOfRange, "%s: id %d is outside its module's range %s, and is %s", def.FullName(), def.ID, span, existing.FullName())
	case !owned:
		a.refuse(IDOutOfRange, "%s: id %d is outside its module's range %s", def.FullName(), def.ID, span)
	case existing == nil, existing.Module == def.Module && existing.Name == def.Name:
	default:
		if hint, allowed := a.mayRename(existing, def, versioned); !allowed {
			a.refuse(IDTaken, "%s: id %d is %s%s", def.FullName(), def.ID, existing.FullName(), hint)
		}
	}
}

// mayRename reports whether def may take over the id of existing. If not, hint ends the
// conflict's message.
func (a *applier) mayRename(existing, def *Definition, versioned bool) (hint string, allowed bool) {
	state, _ := a.base.modules.Get(def.Module)
	switch {
	case versioned && existing.Module == def.Module && existing.Retired && existing.Name == numbered(def.Name, int64(def.ID)):
		return "", true // a rollback gave it that name, which the author cannot know
	case existing.Retired && !def.Retired && (!versioned || state.rolledBackFrom == 0):
		// After a rollback, a retired id may come back: it is still in use on the clusters
		// that did not roll back, and the next version must work on both.
		return ", which is retired and keeps it", false
	case existing.Module != def.Module, !versioned && def.RenamedFrom == "":
		return "", false
	case !versioned:
		return "; a rename needs a version", false
	case def.RenamedFrom == "":
		return "; if that is the same RPC, add renamed_from: " + existing.Name, false
	default:
		return "; if that is the same RPC, add " + existing.Name + " to renamed_from", def.hadName(existing.Name)
	}
}

// checkName lets a name pass to another id only if the same version renames the RPC that
// had it. So a cluster that skips a version can do in one step what others did in two.
func (a *applier) checkName(def *Definition) {
	id, named := a.ids.Get(nameKey(def.Module, def.Name))
	if named && id != def.ID && (!a.renaming[id] || a.declared[id] != nil) {
		a.refuse(NameTaken, "%s: cannot have id %d: that name is id %d", def.FullName(), def.ID, id)
		return
	}
	if def.RenamedFrom == "" || a.base.Definition(def.ID) != nil {
		return
	}
	for former := range strings.SplitSeq(def.RenamedFrom, nameSeparator) {
		if id, named := a.base.ids.Get(nameKey(def.Module, strings.TrimPrefix(former, " "))); named && !a.renaming[id] {
			a.refuse(NameTaken, "%s: cannot have id %d: it is renamed from %s, which is id %d", def.FullName(), def.ID, a.base.Definition(id).Name, id)
		}
	}
}

package registry

import "strings"

// nameSeparator is between the names in [Definition.RenamedFrom].
const nameSeparator = ","

// hadName reports whether RenamedFrom has name, which may hold a separator itself.
func (d *Definition) hadName(name string) bool {
	return d.RenamedFrom != "" && strings.Contains(fenced(d.RenamedFrom), fenced(name))
}

func fenced(names string) string {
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

// checkID refuses an id that is not the module's, or that means another RPC.
func (a *application) checkID(def *Definition, span *Range, versioned bool) {
	holder := a.Definition(def.ID)
	owner, _ := a.reserved.Get(def.ID)
	switch owned := owner == def.Module || span != nil && span.contains(def.ID); {
	case !owned && span == nil:
		a.refuse(NoRange, "%s: module %s has no range; register one first", def.FullName(), def.Module)
	case !owned && holder != nil:
		a.refuse(IDOutOfRange, "%s: id %d is outside its module's range %s, and is %s", def.FullName(), def.ID, span, holder.FullName())
	case !owned:
		a.refuse(IDOutOfRange, "%s: id %d is outside its module's range %s", def.FullName(), def.ID, span)
	case holder == nil, holder.Module == def.Module && holder.Name == def.Name:
	default:
		if hint, allowed := a.mayRename(holder, def, versioned); !allowed {
			a.refuse(IDTaken, "%s: id %d is %s%s", def.FullName(), def.ID, holder.FullName(), hint)
		}
	}
}

func (a *application) mayRename(holder, def *Definition, versioned bool) (hint string, allowed bool) {
	// What a rollback retired is still in use on the clusters that did not roll back,
	// and the next version must suit both.
	held, _ := a.base.modules.Get(def.Module)
	switch {
	case versioned && holder.Module == def.Module && holder.Retired && holder.Name == numbered(def.Name, int64(def.ID)):
		return "", true // a rollback gave it that name, which the author cannot know
	case holder.Retired && !def.Retired && (!versioned || held.rolledBackFrom == 0):
		return ", which is retired and keeps it", false
	case holder.Module != def.Module, !versioned && def.RenamedFrom == "":
		return "", false
	case !versioned:
		return "; a rename needs a version", false
	case def.RenamedFrom == "":
		return "; if that is the same RPC, add renamed_from: " + holder.Name, false
	default:
		return "; if that is the same RPC, add " + holder.Name + " to renamed_from", def.hadName(holder.Name)
	}
}

// checkName lets a name pass to another id only if the same version renames the RPC that
// had it. So a cluster that skips a version can do in one step what others did in two.
func (a *application) checkName(def *Definition) {
	if id, named := a.ids.Get(nameKey(def.Module, def.Name)); named && id != def.ID && (!a.renaming[id] || a.declared[id] != nil) {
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

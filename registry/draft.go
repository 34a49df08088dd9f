package registry

import (
	"fmt"
	"slices"
)

// maxConflicts bounds a refusal: 4 MiB of empty RPCs would otherwise be answered
// with a gigabyte.
const maxConflicts = 10_000

// A draft is a registry under construction. It goes on past a conflict, so
// that a refusal lists them all. Only the methods in this file write to its trees.
type draft struct {
	*Registry
	base      *Registry
	changes   []Change
	conflicts []Conflict
	found     int // conflicts, listed or not
}

func (r *Registry) draft() *draft {
	return &draft{Registry: r.fork(), base: r}
}

func (d *draft) finish() (*Registry, []Change, error) {
	d.checkLimit("definitions", d.definitions.Len(), maxDefinitions)
	d.checkLimit("modules", d.modules.Len(), maxModules)
	d.checkLimit("reserved ids", d.reserved.Len(), maxReservedIDs)
	if len(d.conflicts) > 0 {
		return nil, nil, &Refusal{Conflicts: d.conflicts}
	}
	if slices.ContainsFunc(d.changes, Change.TookEffect) {
		d.revision++
	}
	return d.Registry, d.changes, nil
}

func (d *draft) refuse(code Code, format string, args ...any) {
	switch d.found++; {
	case d.found <= maxConflicts:
		d.conflicts = append(d.conflicts, Conflict{code, fmt.Sprintf(format, args...)})
	case d.found == maxConflicts+1:
		d.conflicts = append(d.conflicts, Conflict{code, fmt.Sprintf("only the first %d conflicts are listed", maxConflicts)})
	}
}

func (d *draft) sound(subject string, found problems) bool {
	for _, one := range found {
		d.refuse(one.code, "%s%s %s", subject, one.field, one.fault)
	}
	return len(found) == 0
}

func (d *draft) soundDefinition(def *Definition) bool {
	found := def.problems()
	return len(found) == 0 || d.sound(def.Module+"."+truncate(def.Name)+": ", found)
}

func (d *draft) checkLimit(what string, count, limit int) {
	if count > limit {
		d.refuse(LimitExceeded, "this would make %d %s; the limit is %d", count, what, limit)
	}
}

func (d *draft) setRelease(module string, next release) {
	held, _ := d.modules.Get(module)
	if held.release == next {
		return
	}
	change := Change{Kind: KindVersion, Outcome: Created, Module: module, Detail: next.String()}
	if held.newest() > 0 {
		d.sum.remove(held.hash(module))
		change.Outcome, change.Detail = Updated, fmt.Sprintf("%s -> %s", held.release, next)
	}
	d.sum.add(next.hash(module))
	held.release = next
	d.modules.Set(module, held)
	d.changes = append(d.changes, change)
}

func (d *draft) setRange(module string, span Range) {
	held, _ := d.modules.Get(module)
	change := Change{Kind: KindRange, Outcome: Created, Module: module, Detail: span.String()}
	if held.span != nil {
		d.ranges.Delete(held.span.Min)
		d.sum.remove(hashItem("range", module, held.span))
		change.Outcome, change.Detail = Updated, fmt.Sprintf("%s -> %s", held.span, span)
	}
	held.span = &span
	d.modules.Set(module, held)
	d.ranges.Set(span.Min, ownedRange{span, module})
	d.sum.add(hashItem("range", module, span))
	d.changes = append(d.changes, change)
}

func (d *draft) reserve(module string, id int32) {
	held, _ := d.modules.Get(module)
	held.reservedIDs++
	d.modules.Set(module, held)
	d.reserved.Set(id, module)
	d.reservedBy.Set(idKey(module, id), id)
	d.sum.add(hashItem("reserved_id", module, id))
	d.changes = append(d.changes, Change{Kind: KindReservedID, Outcome: Created, Module: module, ID: id})
}

// define puts def in the place of whatever has its id.
func (d *draft) define(def *Definition) {
	old := d.Definition(def.ID)
	if old != nil && *old == *def {
		return
	}
	held, _ := d.modules.Get(def.Module)
	if old != nil {
		d.undefine(old, &held)
	}
	hash := def.hash()
	if held.rpcs++; def.Retired {
		held.retired++
	} else {
		held.live.add(hash)
	}
	d.sum.add(hash)
	d.modules.Set(def.Module, held)
	d.definitions.Set(def.ID, def)
	d.ids.Set(nameKey(def.Module, def.Name), def.ID)
	d.changes = append(d.changes, def.ChangeFrom(old))
}

func (d *draft) undefine(def *Definition, held *holding) {
	hash := def.hash()
	if held.rpcs--; def.Retired {
		held.retired--
	} else {
		held.live.remove(hash)
	}
	d.sum.remove(hash)
	d.definitions.Delete(def.ID)
	// In a rollback, the name may have passed to another id already.
	if id, _ := d.ids.Get(nameKey(def.Module, def.Name)); id == def.ID {
		d.ids.Delete(nameKey(def.Module, def.Name))
	}
}

// remove leaves the module only the range that it has in keep, if any.
func (d *draft) remove(module string, keep *Range) {
	held, _ := d.modules.Get(module)
	removed := func(kind Kind, name string, id int32, detail string) {
		d.changes = append(d.changes, Change{Kind: kind, Outcome: Removed, Module: module, Name: name, ID: id, Detail: detail})
	}
	if held.newest() > 0 {
		d.sum.remove(held.hash(module))
		removed(KindVersion, "", 0, held.String())
	}
	switch {
	case held.span == nil, keep != nil && *held.span == *keep:
	case keep != nil:
		d.setRange(module, *keep)
	default:
		d.ranges.Delete(held.span.Min)
		d.sum.remove(hashItem("range", module, held.span))
		removed(KindRange, "", 0, held.span.String())
	}
	for id := range d.base.ReservedIDs(module) {
		d.reserved.Delete(id)
		d.reservedBy.Delete(idKey(module, id))
		d.sum.remove(hashItem("reserved_id", module, id))
		removed(KindReservedID, "", id, "")
	}
	for _, def := range d.base.definitionsOf(module) {
		d.undefine(def, &held)
		removed(KindRPC, def.Name, def.ID, "")
	}
	if d.modules.Delete(module); keep != nil {
		d.modules.Set(module, holding{span: keep})
	}
}

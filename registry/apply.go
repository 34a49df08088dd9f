package registry

import (
	"fmt"
	"slices"
)

// Outcome says what became of one declared item.
type Outcome string

// The outcomes of a registration.
const (
	Created   Outcome = "created"
	Unchanged Outcome = "unchanged"
	// Differs means that the RPC is registered with other rules, which stand.
	Differs Outcome = "differs"
	Updated Outcome = "updated"
)

// Kind says which sort of item a [Change] is about.
type Kind string

// The items that a manifest declares.
const (
	KindRange      Kind = "range"
	KindReservedID Kind = "reserved_id"
	KindRPC        Kind = "rpc"
)

// Change is a declared item that was not already registered exactly so.
type Change struct {
	Kind    Kind    `json:"kind"`
	Outcome Outcome `json:"outcome"`
	Module  string  `json:"module"`
	Name    string  `json:"name,omitempty"`
	ID      int32   `json:"id,omitempty"`
	// Fields names the rules that differ or were updated.
	Fields []string `json:"fields,omitempty"`
	// Detail is for people: a range's ends, or old and new values.
	Detail string `json:"detail,omitempty"`
}

// ApplyOptions modify [Registry.Apply].
type ApplyOptions struct {
	// Replace changes the rules of definitions that are registered with others.
	Replace bool
}

// maxConflicts bounds a refusal: 4 MiB of empty RPCs would otherwise be answered
// with a gigabyte.
const maxConflicts = 10_000

// Apply returns the registry that results from manifest, and what changed. The
// error is a [*Refusal]. The receiver stays as it is either way.
func (r *Registry) Apply(manifest Manifest, options ApplyOptions) (*Registry, []Change, error) {
	d := &draft{Registry: r.fork(), options: options, declared: map[int32]*Definition{}}
	for _, module := range manifest.Modules {
		d.applyModule(module)
	}
	d.checkLimit("definitions", d.definitions.Len(), maxDefinitions)
	d.checkLimit("modules", d.modules.Len(), maxModules)
	d.checkLimit("reserved ids", d.reserved.Len(), maxReservedIDs)
	if len(d.conflicts) > 0 {
		return nil, nil, &Refusal{Conflicts: d.conflicts}
	}
	if slices.ContainsFunc(d.changes, func(c Change) bool { return c.Outcome != Differs }) {
		d.revision++
	}
	return d.Registry, d.changes, nil
}

// A draft is a registry under construction. It goes on past a conflict, so
// that a refusal lists them all.
type draft struct {
	*Registry
	options   ApplyOptions
	declared  map[int32]*Definition
	changes   []Change
	conflicts []Conflict
	found     int // conflicts, listed or not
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

func (d *draft) checkLimit(what string, count, limit int) {
	if count > limit {
		d.refuse(LimitExceeded, "this would make %d %s; the limit is %d", count, what, limit)
	}
}

func (d *draft) applyModule(module Module) {
	var found problems
	found.name("module name", module.Name)
	if !d.sound("", found) {
		return
	}
	// RPCs are judged against the range that the manifest means them to have, so
	// that a refused range is not reported again for each of them.
	span := module.Range
	if span != nil {
		d.applyRange(module.Name, *span)
	} else {
		span, _ = d.modules.Get(module.Name)
	}
	for _, id := range module.ReservedIDs {
		d.applyReservedID(module.Name, id)
	}
	for i := range module.RPCs {
		d.applyDefinition(module.RPCs[i].normalized(module.Name), span)
	}
}

func (d *draft) applyRange(module string, span Range) {
	if !d.sound(module+": range ", span.problems()) {
		return
	}
	if owned, _ := d.modules.Get(module); owned != nil {
		if *owned != span {
			d.refuse(RangeExists, "%s: cannot have range %s: it already owns %s", module, span, owned)
		}
		return
	}
	before := d.found
	for _, other := range slices.Backward(d.overlapping(span, maxConflicts+1-d.found)) {
		d.refuse(RangeOverlap, "%s: range %s overlaps %s of %s", module, span, other.Range, other.module)
	}
	d.reserved.Ascend(span.Min, func(id int32, owner string) bool {
		if id <= span.Max && owner != module {
			d.refuse(RangeOverlap, "%s: range %s covers id %d, reserved by %s", module, span, id, owner)
		}
		return id < span.Max && d.found <= maxConflicts
	})
	if d.found > before {
		return
	}
	d.modules.Set(module, &span)
	d.ranges.Set(span.Min, ownedRange{span, module})
	d.sum.add(hashItem("range", module, span))
	d.changes = append(d.changes, Change{Kind: KindRange, Outcome: Created, Module: module, Detail: span.String()})
}

func (d *draft) applyReservedID(module string, id int32) {
	if owner, taken := d.reserved.Get(id); taken {
		if owner != module {
			d.refuse(IDTaken, "%s: id %d is reserved by %s", module, id, owner)
		}
		return
	}
	if around := d.overlapping(Range{id, id}, 1); len(around) > 0 && around[0].module != module {
		if holder := d.Definition(id); holder != nil {
			d.refuse(IDTaken, "%s: id %d is %s", module, id, holder.FullName())
		} else {
			d.refuse(IDTaken, "%s: id %d is in range %s of %s", module, id, around[0].Range, around[0].module)
		}
		return
	}
	if _, known := d.modules.Get(module); !known {
		d.modules.Set(module, nil)
	}
	d.reserved.Set(id, module)
	d.sum.add(hashItem("reserved_id", module, id))
	d.changes = append(d.changes, Change{Kind: KindReservedID, Outcome: Created, Module: module, ID: id})
}

func (d *draft) applyDefinition(def *Definition, span *Range) {
	if !d.sound(def.Module+"."+clip(def.Name)+": ", def.problems()) || !d.isFree(def, span) {
		return
	}
	if twin := d.declared[def.ID]; twin != nil {
		if _, detail := twin.differences(def); detail != "" {
			d.refuse(InvalidArgument, "%s: declared twice with different rules (%s)", def.FullName(), detail)
		}
		return
	}
	d.declared[def.ID] = def

	change := Change{Kind: KindRPC, Outcome: Created, Module: def.Module, Name: def.Name, ID: def.ID}
	if old := d.Definition(def.ID); old != nil {
		if *old == *def {
			return
		}
		change.Fields, change.Detail = old.differences(def)
		change.Outcome = Differs
		if d.options.Replace {
			change.Outcome = Updated
			d.sum.remove(hashItem("rpc", old.Module, old))
		}
	}
	if change.Outcome != Differs {
		d.definitions.Set(def.ID, def)
		d.ids.Set(nameKey(def.Module, def.Name), def.ID)
		d.sum.add(hashItem("rpc", def.Module, def))
	}
	d.changes = append(d.changes, change)
}

// isFree reports whether def may have its id and its name.
func (d *draft) isFree(def *Definition, span *Range) bool {
	before := d.found
	holder := d.Definition(def.ID)
	switch {
	case span == nil:
		d.refuse(NoRange, "%s: module %s has no range; register one first", def.FullName(), def.Module)
	case !span.contains(def.ID) && holder != nil:
		d.refuse(IDOutOfRange, "%s: id %d is outside its module's range %s, and is %s",
			def.FullName(), def.ID, span, holder.FullName())
	case !span.contains(def.ID):
		d.refuse(IDOutOfRange, "%s: id %d is outside its module's range %s", def.FullName(), def.ID, span)
	case holder != nil && (holder.Module != def.Module || holder.Name != def.Name):
		d.refuse(IDTaken, "%s: id %d is %s", def.FullName(), def.ID, holder.FullName())
	}
	if id, named := d.ids.Get(nameKey(def.Module, def.Name)); named && id != def.ID {
		d.refuse(NameTaken, "%s: cannot have id %d: that name is id %d", def.FullName(), def.ID, id)
	}
	return d.found == before
}

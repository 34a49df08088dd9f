package fsm

import (
	"iter"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

// Edit is one write that changed a module.
type Edit struct {
	Revision uint64    `json:"revision"`
	By       string    `json:"by,omitempty"`
	At       time.Time `json:"at,omitzero"`
	// Action is apply, allocate or roll_back; or earlier, for what the module was when
	// its history began.
	Action string `json:"action"`
	// Version and Fingerprint are the module's afterwards.
	Version     int32  `json:"version,omitempty"`
	Fingerprint string `json:"fingerprint"`
	// Abridged is set if its changes are no longer known.
	Abridged bool `json:"abridged,omitempty"`
}

// A rewind is a registry's definitions with some edits undone.
type rewind struct {
	view   *registry.Registry
	undone map[int32]*registry.Definition // nil for one that did not exist yet
}

func (s *State) rewind() rewind {
	return rewind{s.Registry, map[int32]*registry.Definition{}}
}

func (r rewind) definition(id int32) *registry.Definition {
	if def, undone := r.undone[id]; undone {
		return def
	}
	return r.view.Definition(id)
}

func (r rewind) undo(edit *keptEdit) {
	for _, id := range edit.Created {
		r.undone[id] = nil
	}
	for i := range edit.Replaced {
		r.undone[edit.Replaced[i].ID] = &edit.Replaced[i]
	}
}

// changes expects all later edits to be undone.
func (r rewind) changes(module string, edit *keptEdit) []registry.Change {
	changes := slices.Clone(edit.Outline)
	for _, id := range edit.Reserved {
		changes = append(changes, registry.Change{Kind: registry.KindReservedID, Outcome: registry.Created, Module: module, ID: id})
	}
	add := func(id int32, old *registry.Definition) {
		if def := r.definition(id); def != nil {
			changes = append(changes, def.ChangeFrom(old))
		}
	}
	for i := range edit.Replaced {
		add(edit.Replaced[i].ID, &edit.Replaced[i])
	}
	for _, id := range edit.Created {
		add(id, nil)
	}
	return changes
}

// Edits yields what is remembered of a module's edits, newest first, each with its changes.
func (s *State) Edits(module string) iter.Seq2[Edit, []registry.Change] {
	return func(yield func(Edit, []registry.Change) bool) {
		past := s.rewind()
		for _, edit := range slices.Backward(s.Chronicle.edits(module)) {
			if !yield(edit.Edit, past.changes(module, edit)) {
				return
			}
			past.undo(edit)
		}
	}
}

// ModuleAsOf returns the version and the RPCs that a module had after the latest edit
// that matches.
func (s *State) ModuleAsOf(module string, matches func(Edit) bool) (_ registry.Module, found bool) {
	past := s.rewind()
	for _, edit := range slices.Backward(s.Chronicle.edits(module)) {
		if !matches(edit.Edit) {
			past.undo(edit)
			continue
		}
		now, _ := s.Registry.Module(module)
		then := registry.Module{Name: module, Version: edit.Version}
		for i := range now.RPCs {
			if def := past.definition(now.RPCs[i].ID); def != nil {
				then.RPCs = append(then.RPCs, *def)
			}
		}
		return then, true
	}
	return registry.Module{}, false
}

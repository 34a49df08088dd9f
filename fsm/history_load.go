package fsm

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shardwarden/shardwarden/registry"
)

// maxEditTextBytes is above the text of any edit or change that a node writes. With more,
// a backup could leave a state whose snapshot is too heavy to be read.
const maxEditTextBytes = 1024

// loadChronicle checks that the books are about view.
func loadChronicle(books []*book, view *registry.Registry) (Chronicle, error) {
	if len(books) == 0 {
		return Chronicle{}, nil
	}
	loaded := Chronicle{}.fork()
	for _, b := range books {
		if b == nil || slices.Contains(b.Edits, nil) {
			return Chronicle{}, errors.New("the history has an empty entry")
		}
		if _, registered := view.Summary(b.Module); !registered {
			return Chronicle{}, fmt.Errorf("the history is about a module %.64q, which the registry lacks", b.Module)
		}
		for _, edit := range b.Edits {
			if err := edit.load(b.Module, view); err != nil {
				return Chronicle{}, fmt.Errorf("the history of %s, at revision %d: %w", b.Module, edit.Revision, err)
			}
		}
		loaded.put(b.Module, b.Edits)
	}
	return loaded.trim(), nil
}

func (e *keptEdit) load(module string, view *registry.Registry) error {
	if len(e.By+e.Action+e.Fingerprint) > maxEditTextBytes || slices.ContainsFunc(e.Outline, func(c registry.Change) bool {
		return len(c.Fields) > 0 || len(string(c.Kind)+string(c.Outcome)+c.Module+c.Name+c.Detail) > maxEditTextBytes
	}) {
		return errors.New("it has text that no node would write")
	}
	ids := slices.Clone(e.Created)
	for i := range e.Replaced {
		def := &e.Replaced[i]
		if def.Module = module; def.Fingerprint() == "" || def.RenamedFrom != "" {
			return fmt.Errorf("the definition of id %d is not a valid one", def.ID)
		}
		ids = append(ids, def.ID)
	}
	for _, id := range ids {
		if def := view.Definition(id); def == nil || def.Module != module {
			return fmt.Errorf("id %d is none of its RPCs", id)
		}
	}
	return nil
}

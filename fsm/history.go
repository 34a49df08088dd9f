package fsm

import (
	"fmt"
	"slices"

	"github.com/tidwall/btree"

	"github.com/shardwarden/shardwarden/registry"
)

// Past maxChronicleWeight, the module with the most history loses its oldest. So a
// shard that registers in a loop costs other modules nothing.
const (
	editsPerModule     = 100
	maxChronicleWeight = 400_000
	// objectWeight is that of an edit, a definition or a change. An id weighs 1.
	objectWeight = 8
)

// Chronicle holds the latest edits of each module. It is immutable, and belongs to
// one registry, from whose content its edits lead back.
type Chronicle struct {
	books    *btree.Map[string, *book] // by module
	byWeight *btree.Map[string, *book]
	weight   int
}

// A book is one module's edits, oldest first.
type book struct {
	Module string      `json:"module"`
	Edits  []*keptEdit `json:"edits"`
}

// A keptEdit has what it takes to undo it, so its size is that of the change and not
// that of the module.
type keptEdit struct {
	Edit
	// Outline is the changes of the version and the range.
	Outline  []registry.Change     `json:"outline,omitempty"`
	Reserved []int32               `json:"reserved,omitempty"`
	Created  []int32               `json:"created,omitempty"`
	Replaced []registry.Definition `json:"replaced,omitempty"`
}

func (e *keptEdit) weight() int {
	return objectWeight*(1+len(e.Outline)+len(e.Replaced)) + len(e.Reserved) + len(e.Created)
}

func (b *book) weight() (sum int) {
	for _, edit := range b.Edits {
		sum += edit.weight()
	}
	return sum
}

func (b *book) weightKey() string { return fmt.Sprintf("%010d%s", b.weight(), b.Module) }

func (c Chronicle) edits(module string) []*keptEdit {
	if c.books != nil {
		if found, ok := c.books.Get(module); ok {
			return found.Edits
		}
	}
	return nil
}

// latest is the revision of a module's last edit.
func (c Chronicle) latest(module string) uint64 {
	if edits := c.edits(module); len(edits) > 0 {
		return edits[len(edits)-1].Revision
	}
	return 0
}

// fork returns a copy that put and trim may change.
func (c Chronicle) fork() *Chronicle {
	if c.books == nil {
		return &Chronicle{books: new(btree.Map[string, *book]), byWeight: new(btree.Map[string, *book])}
	}
	return &Chronicle{c.books.Copy(), c.byWeight.Copy(), c.weight}
}

func (c *Chronicle) put(module string, edits []*keptEdit) {
	if old, ok := c.books.Delete(module); ok {
		c.byWeight.Delete(old.weightKey())
		c.weight -= old.weight()
	}
	if len(edits) > 0 {
		next := &book{module, slices.Clone(edits[max(0, len(edits)-editsPerModule):])}
		c.books.Set(module, next)
		c.byWeight.Set(next.weightKey(), next)
		c.weight += next.weight()
	}
}

// trim first abridges the oldest edit: to get back to it, only later ones are undone.
func (c *Chronicle) trim() Chronicle {
	for c.weight > maxChronicleWeight {
		_, heaviest, _ := c.byWeight.Max()
		edits := heaviest.Edits[1:]
		if oldest := heaviest.Edits[0].Edit; !oldest.Abridged {
			oldest.Abridged = true
			edits = append([]*keptEdit{{Edit: oldest}}, edits...)
		}
		c.put(heaviest.Module, edits)
	}
	return *c
}

func (c Chronicle) without(module string) Chronicle {
	next := c.fork()
	next.put(module, nil)
	return *next
}

// with adds an edit like header to each module that changes touch.
func (c Chronicle) with(header Edit, before, after *registry.Registry, changes []registry.Change) Chronicle {
	next := c.fork()
	for module, edit := range editsOf(before, changes) { // in any order, to the same end
		edits := c.edits(module)
		if was, existed := before.Summary(module); existed && len(edits) == 0 {
			edits = []*keptEdit{{Edit: Edit{Revision: before.Revision(), Action: "earlier", Version: was.Version, Fingerprint: was.Fingerprint, Abridged: true}}}
		}
		now, _ := after.Summary(module)
		edit.Edit = header
		edit.Version, edit.Fingerprint = now.Version, now.Fingerprint
		next.put(module, append(slices.Clip(edits), edit))
	}
	return next.trim()
}

func editsOf(before *registry.Registry, changes []registry.Change) map[string]*keptEdit {
	edits, seen := map[string]*keptEdit{}, map[int32]bool{}
	for _, change := range changes {
		if !change.TookEffect() {
			continue
		}
		if edits[change.Module] == nil {
			edits[change.Module] = &keptEdit{}
		}
		switch edit := edits[change.Module]; {
		case change.Kind == registry.KindReservedID:
			edit.Reserved = append(edit.Reserved, change.ID)
		case change.Kind != registry.KindRPC:
			edit.Outline = append(edit.Outline, change)
		case seen[change.ID]:
		case before.Definition(change.ID) == nil:
			edit.Created, seen[change.ID] = append(edit.Created, change.ID), true
		default:
			edit.Replaced, seen[change.ID] = append(edit.Replaced, *before.Definition(change.ID)), true
		}
	}
	return edits
}

func (c Chronicle) all() []*book {
	if c.books == nil {
		return nil
	}
	return c.books.Values()
}

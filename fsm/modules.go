package fsm

import (
	"fmt"

	"github.com/shardwarden/shardwarden/registry"
)

// Apply applies a manifest.
type Apply struct {
	Manifest registry.Manifest `json:"manifest"`
	Replace  bool              `json:"replace,omitempty"`
	AddOnly  bool              `json:"add_only,omitempty"`
}

// Allocate gives a module a free range.
type Allocate struct {
	Module string `json:"module"`
	Size   int32  `json:"size"`
	From   int32  `json:"from,omitempty"`
}

// RollBack gives a module an earlier state: that of Version or of Revision. Without
// either it is the latest with a lower version, or the last but one if it has none.
type RollBack struct {
	Module   string `json:"module"`
	Version  int32  `json:"version,omitempty"`
	Revision uint64 `json:"revision,omitempty"`
}

// Try returns what an Apply, Allocate, RollBack or Purge would make of the registry,
// and changes nothing.
func (s *State) Try(c *Command) (*registry.Registry, []registry.Change, error) {
	switch {
	case c.Apply != nil && c.Apply.AddOnly:
		return s.Registry.Add(c.Apply.Manifest)
	case c.Apply != nil:
		return s.Registry.Apply(c.Apply.Manifest, registry.ApplyOptions{Replace: c.Apply.Replace})
	case c.Allocate != nil:
		return s.Registry.Allocate(c.Allocate.Module, c.Allocate.Size, c.Allocate.From)
	case c.RollBack != nil:
		earlier, err := s.target(c.RollBack)
		if err != nil {
			return nil, nil, err
		}
		return s.Registry.RollBack(earlier)
	default:
		return s.Registry.Purge(c.Purge)
	}
}

func (s *State) target(c *RollBack) (registry.Module, error) {
	now, registered := s.Registry.Summary(c.Module)
	wanted, matches := "earlier state", func(e Edit) bool { return e.Revision < s.Chronicle.latest(c.Module) }
	switch {
	case !registered:
		return registry.Module{}, notFound("there is no module %.64q", c.Module)
	case c.Revision > 0:
		wanted, matches = fmt.Sprint("edit at revision ", c.Revision), func(e Edit) bool { return e.Revision == c.Revision }
	case c.Version > 0:
		wanted, matches = fmt.Sprint("version ", c.Version), func(e Edit) bool { return e.Version == c.Version }
	case now.Version > 0:
		wanted, matches = fmt.Sprint("version below ", now.Version), func(e Edit) bool { return e.Version < now.Version }
	}
	earlier, found := s.ModuleAsOf(c.Module, matches)
	switch byDefault := c.Revision == 0 && c.Version == 0; {
	case !found:
		return earlier, notFound("the history of %s has no %s", c.Module, wanted)
	case byDefault && now.Version > 0 && earlier.Version == 0 && len(earlier.RPCs) == 0 && now.RPCs > now.Retired:
		// A range that was allocated or built in is no release to go back to.
		return earlier, notFound("%s had no RPCs before version %d, so a rollback would retire them all; name a revision, or purge it", c.Module, now.Version)
	default:
		return earlier, nil
	}
}

func notFound(format string, args ...any) error {
	return &registry.Refusal{Conflicts: []registry.Conflict{{Code: registry.NotFound, Message: fmt.Sprintf(format, args...)}}}
}

func (s *State) changeRegistry(c *Command) ([]registry.Change, error) {
	next, changes, err := s.Try(c)
	if err != nil || next.Revision() == s.Registry.Revision() {
		return changes, err
	}
	// Rollbacks and purges are a kind of their own in the trail, which registrations
	// cannot push out.
	kind, action := "registry", "apply"
	switch {
	case c.Allocate != nil:
		action = "allocate"
	case c.RollBack != nil:
		kind, action = "module", "roll_back"
	case c.Purge != "":
		kind, action = "module", "purge"
	}
	if c.Purge != "" {
		// Watchers can only merge, so they start over.
		s.history, s.Chronicle = nil, s.Chronicle.without(c.Purge)
	} else {
		s.history = s.history.with(newStep(s.Registry, next, changes))
		s.Chronicle = s.Chronicle.with(Edit{Revision: next.Revision(), By: fmt.Sprintf("%.200s", c.By), At: c.At, Action: action}, s.Registry, next, changes)
	}
	s.Registry = next
	s.record(c.Stamp, kind+"."+action, summarize(next.Revision(), changes))
	return changes, nil
}

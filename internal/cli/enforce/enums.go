package enforce

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/registry"
)

// Enums returns a module that reserves the values of the enums whose names match a
// pattern, in the syntax of [path.Match] and in any letter case. Inherited members
// count only if the parent enum matches too.
func (s *Scripts) Enums(module string, patterns []string) (registry.Manifest, error) {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return registry.Manifest{}, fmt.Errorf("%q: %w", pattern, err)
		}
	}
	owners := map[int32]*symbol{}
	for _, e := range s.enumList {
		if matches(e.name, patterns...) {
			s.reserve(e, owners)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.skippedNames)) {
		if matches(name, patterns...) && slices.ContainsFunc(s.skippedNames[name], func(n skippedName) bool { return n.isEnum && !n.at.included }) {
			s.noteSkippedName(name)
		}
	}
	s.noteConstants(patterns)
	if err := s.faults.refusal(); err != nil {
		return registry.Manifest{}, err
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(s.enumList, func(e *enum) bool { return matches(e.name, pattern) }) {
			return registry.Manifest{}, fmt.Errorf("%s has no enum named %s; name its RPC enums with --enum", s.root, pattern)
		}
	}
	return parseModule(fields{"name": module, "reserved_ids": slices.Sorted(maps.Keys(owners))})
}

// noteConstants warns of constants that look like RPC ids, since they are not reserved.
func (s *Scripts) noteConstants(patterns []string) {
	alike := slices.DeleteFunc(slices.Clone(s.intConstants), func(c *symbol) bool {
		return !matches(c.name, patterns...) && !matches(c.scope.class, patterns...)
	})
	if len(alike) > 0 {
		s.notes.add(alike[0].at, "constants such as %s (%d in all) are not reserved; if they are RPC ids, add them to reserved_ids", alike[0].name, len(alike))
	}
}

func matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // Enums has checked the patterns
		return matched
	})
}

func (s *Scripts) reserve(e *enum, owners map[int32]*symbol) {
	s.noteSkippedMembers(e)
	if e.err != nil {
		s.faults.addError(e.err)
	}
	ids := 0
	sentinels := ""
	for i, member := range e.members {
		if isSentinel(e, i) {
			sentinels += ", not " + member.name
			continue
		}
		value, err := s.resolve(member)
		if err != nil {
			s.faults.addError(err)
			continue
		}
		id := int32(value.(int64)) //nolint:gosec // values fit
		if other := owners[id]; other != nil {
			s.notes.add(member.at, "%s.%s is %d, as is %s.%s at %s", e.name, member.name, id, other.enum.name, other.name, other.at)
		}
		owners[id] = member
		ids++
	}
	s.notes.add(e.at, "%s: reserved %d of %d members%s", e.name, ids, len(e.members), sentinels)
}

// isSentinel reports whether a member only marks an end of its enum. In doubt it says no:
// TRADE_END may be a real RPC, and reserving one id too many hides no collision.
func isSentinel(e *enum, i int) bool {
	name := strings.ToUpper(e.members[i].name)
	bare := strings.TrimPrefix(strings.TrimPrefix(name, strings.ToUpper(e.name)+"_"), "RPC_")
	first, last := i == 0, i == len(e.members)-1
	return first && (bare == "INVALID" || bare == "NONE") ||
		last && (bare == "COUNT" || bare == "MAX" || bare == "LAST" || bare == "END" && bare != name)
}

package enforce

import (
	"math"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	maxDepth     = 2000 // of brackets and of names that stand for names, together
	maxAncestors = 64
)

const directionEnum = "RaG_RPCDirection"

// builtIn has RaG Core's directions by name, since their numbers are not published.
var builtIn = map[string]any{
	"true": true, "false": false, "int.MAX": int64(math.MaxInt32), "int.MIN": int64(math.MinInt32),
	directionEnum + ".CLIENT_TO_SERVER":      registry.ClientToServer,
	directionEnum + ".SERVER_TO_CLIENT":      registry.ServerToClient,
	directionEnum + ".SERVER_TO_ALL_CLIENTS": registry.ServerToAllClients,
}

// lookUp returns the value of NAME or OWNER.NAME, as seen from a scope and perhaps
// from within an enum.
func (p *program) lookUp(name string, at place, from *scope, within *enum) (any, error) {
	if value, known := builtIn[name]; known {
		return value, nil
	}
	var found []*symbol
	if owner, member, qualified := strings.Cut(name, "."); qualified {
		if found = p.inEnum(owner, member); found == nil {
			found = p.inScope(p.classes[owner], member)
		}
	} else {
		if within != nil {
			found = p.inEnum(within.name, name)
		}
		for ; found == nil && from != nil; from = from.outer {
			found = p.inScope(from, name)
		}
	}
	if len(found) == 2 && found[0].modded != found[1].modded { // a modded class may replace a constant
		found = slices.DeleteFunc(slices.Clone(found), func(s *symbol) bool { return !s.modded })
	}
	switch len(found) {
	case 0:
		return nil, at.errorf("%s is not declared in these scripts; see --include and --define", name)
	case 1:
		return p.resolve(found[0])
	default:
		return nil, at.errorf("%s is declared at both %s and %s", name, found[0].at, found[1].at)
	}
}

func (p *program) inScope(in *scope, name string) []*symbol {
	for i := 0; in != nil && i < maxAncestors; i, in = i+1, p.classes[in.parent] {
		if found := in.names[name]; found != nil {
			return found
		}
	}
	return nil
}

func (p *program) inEnum(enumName, name string) (found []*symbol) {
	for i := 0; found == nil && enumName != "" && i < maxAncestors; i++ {
		blocks := p.enums[enumName]
		enumName = ""
		for _, e := range blocks {
			if found = append(found, e.byName[name]...); !e.modded {
				enumName = e.parent
			}
		}
	}
	return found
}

func (p *program) resolve(s *symbol) (any, error) {
	switch {
	case s.resolved:
	case s.resolving:
		return nil, s.at.errorf("%s depends on itself", s.name)
	case p.depth >= maxDepth:
		return nil, s.at.errorf("%s is past the limit of nesting, %d", s.name, maxDepth)
	default:
		s.resolving, p.depth = true, p.depth+1
		s.value, s.err = p.compute(s)
		s.resolved, p.depth = true, p.depth-1
	}
	return s.value, s.err
}

func (p *program) compute(s *symbol) (any, error) {
	if s.enum != nil {
		if p.noteSkippedMembers(s.enum); s.enum.err != nil {
			return nil, s.enum.err
		}
	}
	switch {
	case s.variable || s.formula == nil && s.enum == nil:
		return nil, s.at.errorf("%s is a variable, so only the running game knows its value", s.name)
	case s.formula != nil:
		value, err := p.evaluate(s.formula, s.at, s.scope, s.enum)
		if _, isDirection := value.(registry.Direction); err != nil || isDirection && s.enum == nil {
			return value, err
		}
		return convert(value, s.typeName, s.at)
	case s.anchor != nil:
		return p.countOn(s.anchor, s.steps, s.at)
	}
	last, err := p.lastBefore(s.enum)
	if err != nil || last == nil {
		return s.steps, err
	}
	return p.countOn(last, s.steps+1, s.at)
}

func (p *program) countOn(from *symbol, steps int64, at place) (any, error) {
	value, err := p.resolve(from)
	if err != nil {
		return nil, err
	}
	return fitted(value.(int64)+steps, at)
}

// lastBefore returns the member from which e counts on, or nil if it starts at 0.
func (p *program) lastBefore(e *enum) (*symbol, error) {
	for range maxAncestors {
		before, err := p.predecessor(e)
		switch {
		case err != nil || before == nil:
			return nil, err
		case before.err != nil:
			return nil, before.err
		case len(before.members) > 0:
			return before.members[len(before.members)-1], nil
		}
		e = before
		p.noteSkippedMembers(e)
	}
	return nil, e.at.errorf("enum %s inherits from itself, or through more than %d enums", e.name, maxAncestors)
}

// predecessor returns the block that e continues, if any.
func (p *program) predecessor(e *enum) (before *enum, err error) {
	name := e.parent
	if e.modded {
		name = e.name
	} else if name == "" {
		return before, nil
	}
	var base *enum
	for _, other := range p.enums[name] {
		switch {
		case other == e && e.modded:
		case !other.modded && base != nil:
			return nil, e.at.errorf("enum %s is declared at both %s and %s", name, base.at, other.at)
		case !other.modded:
			base = other
		case !e.modded || other.at.file != e.at.file && other.at.layer == e.at.layer:
			return nil, e.at.errorf("where %s starts depends on whether %s loads first; give its first member a value", e.name, other.at)
		case other.at.layer < e.at.layer || other.at.file == e.at.file && other.at.line < e.at.line:
			before = other
		}
	}
	if base == nil {
		return nil, e.at.errorf("%s counts on from enum %s, which is not declared in these scripts; see --include", e.name, name)
	}
	if before == nil {
		before = base
	}
	return before, nil
}

// noteSkippedMembers warns, because a member that is left out moves those after it.
func (p *program) noteSkippedMembers(e *enum) {
	if e.noted {
		return
	}
	e.noted = true
	first, _ := slices.BinarySearchFunc(e.at.skipped, e.at.line, func(b block, line int32) int { return int(b.line - line) })
	for _, off := range e.at.skipped[first:] {
		if off.line > e.lastLine {
			break
		}
		p.notes.add(place{e.at.file, off.line}, "members of %s are left out: this block %s", e.name, off.whyOff())
	}
}

package enforce

import (
	"maps"
	"slices"
	"strings"
)

const maxWordBytes = 1024

// A block is one branch of an #ifdef or #ifndef.
type block struct {
	name    string
	line    int32
	needs   bool // whether the branch needs name to be defined, or undefined
	on      bool // whether this block and all enclosing ones are compiled
	outerOn bool
	isElse  bool
	// hasCode is set for a skipped block with more than directives in it.
	hasCode bool
}

// A preprocessor sees files in load order. The engine compiles each layer alone,
// so a #define lasts to the end of its layer. Outside the layers it holds for all,
// because mods list such a folder in every layer.
type preprocessor struct {
	faults, notes *diagnostics
	// defined has the layer of each name's #define; 0 is all.
	defined map[string]int
	// definedAt and missedAt find the names that are tested before another file defines them.
	definedAt, missedAt map[string]place
	skippedNames        map[string][]skippedName
}

func newPreprocessor(defines []string, faults, notes *diagnostics) *preprocessor {
	p := &preprocessor{
		faults: faults, notes: notes, defined: map[string]int{},
		definedAt: map[string]place{}, missedAt: map[string]place{}, skippedNames: map[string][]skippedName{},
	}
	for _, name := range defines {
		p.defined[name] = 0
	}
	return p
}

// run returns the code and the annotations that are switched on.
func (p *preprocessor) run(f *file) (code, annotations []Token) {
	text := decode(f.data)
	if strings.Contains(strings.TrimRight(text, "\x00\n"), "\x00") {
		p.faults.add(place{f, 1}, "this file has zero bytes, so it is binary, or UTF-16 without a byte-order mark; save it as UTF-8")
		return nil, nil
	}
	tokens := scan(text)
	code = tokens[:0]
	var open []block
	outermostOff := -1
	for i, token := range tokens {
		at := place{f, token.Line}
		switch {
		case len(token.Text) > maxWordBytes && (token.Kind == Word || token.Kind == Number || token.Kind == directive):
			p.faults.add(at, "past the limit of %d bytes for one word", maxWordBytes)
		case token.Kind == directive:
			open = p.directive(at, token.Text, open)
			if outermostOff >= len(open) || outermostOff >= 0 && open[outermostOff].on {
				outermostOff = -1
			}
			if outermostOff < 0 && len(open) > 0 && !open[len(open)-1].on {
				outermostOff = len(open) - 1
			}
		case outermostOff >= 0:
			p.skip(f, tokens[i:], &open[outermostOff])
		case token.Kind == annotation:
			annotations = append(annotations, token)
		case token.Kind == unclosed && token.Text[0] == '/':
			p.notes.add(at, "this comment is not closed, so the rest of the file is left out")
		case token.Kind == unclosed:
			p.faults.add(at, "this string is not closed")
		default:
			code = append(code, token)
		}
	}
	for _, block := range open {
		p.faults.add(place{f, block.line}, "this block has no #endif")
	}
	return code, annotations
}

// directive executes a directive, and returns the blocks that are open after it.
func (p *preprocessor) directive(at place, text string, open []block) []block {
	words := append(strings.Fields(text), "", "")
	verb, name := words[0], words[1]
	last := len(open) - 1
	on := last < 0 || open[last].on
	switch {
	case name == "" && (verb == "ifdef" || verb == "ifndef" || verb == "define"):
		p.faults.add(at, "#%s needs a name", verb)
	case verb == "ifdef" || verb == "ifndef":
		needs := verb == "ifdef"
		return append(open, block{name: name, line: at.line, needs: needs, on: on && p.isDefined(name, at) == needs, outerOn: on})
	case verb == "else" && last >= 0 && !open[last].isElse:
		was := open[last]
		open[last] = block{name: was.name, line: at.line, needs: !was.needs, on: was.outerOn && !was.on, outerOn: was.outerOn, isElse: true}
	case verb == "endif" && last >= 0:
		return open[:last]
	case verb == "else" || verb == "endif":
		p.faults.add(at, "this #%s belongs to no #ifdef", verb)
	case verb == "define" && on:
		if layer, known := p.defined[name]; !known || layer != 0 {
			p.defined[name] = at.layer
			p.definedAt[name] = at
		}
	case verb == "include" && on:
		p.notes.add(at, "#include is not followed")
	case verb != "define" && verb != "include":
		p.faults.add(at, "#%s is not a directive of Enforce Script", verb)
	}
	return open
}

func (p *preprocessor) isDefined(name string, at place) bool {
	layer, known := p.defined[name]
	if known && (layer == 0 || layer == at.layer) {
		return true
	}
	if _, missed := p.missedAt[name]; !missed && !at.included {
		p.missedAt[name] = at
	}
	return false
}

// readConfig takes the names in each defines[] of a config.cpp.
func (p *preprocessor) readConfig(f *file) {
	inList := false
	tokens := Scan(f.data)
	for i, token := range tokens {
		switch {
		case token.Text == "[" && i > 0 && strings.EqualFold(tokens[i-1].Text, "defines"):
			inList = true
		case token.Text == "}":
			inList = false
		case inList && token.Kind == Quoted:
			p.defined[strings.Trim(token.Text, `"`)] = 0
		}
	}
}

func (p *preprocessor) noteLateDefines() {
	for _, name := range slices.Sorted(maps.Keys(p.missedAt)) {
		if at, defined := p.definedAt[name]; defined && at.file != p.missedAt[name].file {
			p.notes.add(p.missedAt[name], "%s counts as undefined here, though %s defines it; --define %[1]s says otherwise", name, at)
		}
	}
}

package enforce

import (
	"cmp"
	"slices"
)

// A parser finds the declarations of one file.
type parser struct {
	*program
	file   *file
	tokens []Token
	// partner has, for each opening bracket, the index of the one that closes it.
	partner []int32
}

func (p *program) parse(f *file, code, annotations []Token) {
	parser := &parser{program: p, file: f, tokens: code}
	first := len(p.statements)
	if parser.pairBrackets() {
		parser.declarations(0, len(code), p.globals, false)
	}
	if f.included {
		return
	}
	for _, token := range annotations {
		p.statements = append(p.statements, statement{at: place{f, token.Line}, annotation: token.Text})
	}
	slices.SortStableFunc(p.statements[first:], func(a, b statement) int { return cmp.Compare(a.at.line, b.at.line) })
}

var closers = map[string]string{"(": ")", "[": "]", "{": "}"}

func (p *parser) pairBrackets() bool {
	p.partner = make([]int32, len(p.tokens))
	var open []int
	for i, token := range p.tokens {
		switch token.Text {
		case "(", "[", "{":
			open = append(open, i)
		case ")", "]", "}":
			last := len(open) - 1
			if token.Text == ")" && (last < 0 || p.text(open[last]) != "(") {
				continue // the engine accepts an extra one, and released mods have them
			}
			if last < 0 || closers[p.text(open[last])] != token.Text {
				p.faults.add(p.at(i), "this %s closes nothing", token.Text)
				return false
			}
			p.partner[open[last]] = int32(i) //nolint:gosec // files are far smaller
			open = open[:last]
		}
	}
	if len(open) > 0 {
		p.faults.add(p.at(open[len(open)-1]), "this %s is not closed", p.text(open[len(open)-1]))
	}
	return len(open) == 0
}

func (p *parser) token(i int) Token {
	if i < 0 || i >= len(p.tokens) {
		return Token{}
	}
	return p.tokens[i]
}

func (p *parser) text(i int) string { return p.token(i).Text }

func (p *parser) isOneOf(i int, texts ...string) bool { return slices.Contains(texts, p.text(i)) }

func (p *parser) isWord(i int) bool { return p.token(i).Kind == Word }

func (p *parser) at(i int) place { return place{p.file, p.token(i).Line} }

// after steps over one token, or a pair of brackets.
func (p *parser) after(i int) int { return max(i, int(p.partner[i])) + 1 }

// declarations reads a file, or the body of a class.
func (p *parser) declarations(i, end int, in *scope, modded bool) {
	for i < end {
		switch {
		case p.text(i) == "enum" && p.isWord(i+1):
			i = p.enum(i, in)
		case p.text(i) == "class" && p.isWord(i+1) && in == p.globals:
			i = p.class(i)
		case closers[p.text(i)] != "":
			end := p.afterBody(i)
			p.function(i, end, in)
			i = end
		case p.startsVariables(i):
			next := p.variables(i, in, modded)
			p.calls(i, next, in)
			i = next
		case p.text(i-1) == ".": // in the initial value of a template or an array
			p.calls(i, i+1, in)
			i++
		default:
			i++
		}
	}
}

// afterBody steps over a pair of brackets, and over the body if they hold parameters.
// A stray semicolon may stand between the two.
func (p *parser) afterBody(i int) int {
	body := p.after(i)
	if p.text(body) == ";" {
		body++
	}
	if p.text(i) == "(" && p.text(body) == "{" {
		return p.after(body)
	}
	return p.after(i)
}

// header reads "NAME<...> : PARENT<...>", and returns the index of what follows.
func (p *parser) header(i int) (name, parent string, next int) {
	name = p.text(i)
	for next = i + 1; p.continuesHeader(next); next++ {
		if p.isOneOf(next-1, ":", "extends") {
			parent = p.text(next)
		}
	}
	return name, parent, next
}

func (p *parser) continuesHeader(i int) bool {
	return p.isWord(i) && !p.isOneOf(i, "class", "enum") || p.isOneOf(i, "<", ">", ">>", ",", ":")
}

func (p *parser) class(i int) int {
	name, parent, body := p.header(i + 1)
	if p.text(body) != "{" {
		return body
	}
	class := p.classes[name]
	modded := p.text(i-1) == "modded"
	if class == nil {
		class = newScope(p.globals)
		class.class = name
		p.classes[name] = class
	}
	if !modded {
		class.parent = parent
	}
	p.declarations(body+1, p.after(body)-1, class, modded)
	return p.after(body)
}

// formula reads "= ...", if that is at i. Commas and semicolons may be missing, so
// it also ends where one operand follows another.
func (p *parser) formula(i int) (formula []Token, next int) {
	if p.text(i) != "=" {
		return nil, i
	}
	operandBefore := false
	for next = i + 1; next < len(p.tokens); next = p.after(next) {
		token := p.tokens[next]
		if p.isOneOf(next, ",", ";", ")", "]", "}") || operandBefore && token.Kind != Symbol {
			break
		}
		operandBefore = token.Kind != Symbol || closers[token.Text] != ""
	}
	return append([]Token{}, p.tokens[i+1:next]...), next
}

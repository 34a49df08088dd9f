package dayz

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/internal/cli/enforce"
)

// The interpreter knows only as much Enforce Script as the mod uses, and panics at
// the rest. It compiles to closures.

type class struct {
	name    string
	parent  *class
	fields  []*variable
	statics []*variable
	methods map[string]*method
}

type variable struct {
	name, typeName string
	elementType    string // of an array
	initial        expression
}

type method struct {
	owner      *class
	parameters []*variable
	body       statement // nil if the engine implements it
}

func (c *class) method(name string) *method {
	if c == nil {
		return nil
	}
	if found := c.methods[name]; found != nil {
		return found
	}
	return c.parent.method(name)
}

func (c *class) is(name string) bool {
	return c != nil && (c.name == name || c.parent.is(name))
}

func (c *class) allFields() []*variable {
	if c == nil {
		return nil
	}
	return slices.Concat(c.parent.allFields(), c.fields)
}

// A program is the compiled classes, and a record of which statements have run.
type program struct {
	classes map[string]*class
	ran     map[string]*atomic.Bool // by file and line
}

type compiler struct {
	*program
	path   string
	tokens []enforce.Token
	locals []string
}

func (p *program) compiler(path, text string) *compiler {
	return &compiler{program: p, path: path, tokens: append(enforce.Scan([]byte(text)), enforce.Token{}, enforce.Token{})}
}

func (c *compiler) place() string { return fmt.Sprintf("%s:%d", c.path, c.tokens[0].Line) }

func (c *compiler) peek() string { return c.tokens[0].Text }

func (c *compiler) take() string {
	text := c.peek()
	c.tokens = c.tokens[1:]
	return text
}

// accept takes the next token if it is text, and reports whether it was.
func (c *compiler) accept(text string) bool {
	if c.peek() != text {
		return false
	}
	c.take()
	return true
}

func (c *compiler) expect(text string) {
	c.require(c.accept(text), "want %s before %s", text, c.peek())
}

func (c *compiler) require(holds bool, format string, args ...any) {
	if !holds {
		panic(c.place() + ": " + fmt.Sprintf(format, args...))
	}
}

// list reads items, with commas between them, up to closer.
func list[T any](c *compiler, closer string, item func() T) (items []T) {
	for !c.accept(closer) {
		if len(items) > 0 {
			c.expect(",")
		}
		items = append(items, item())
	}
	return items
}

// typeName reads a type, and the last name among its template arguments.
func (c *compiler) typeName() (name, element string) {
	name = c.take()
	if !slices.Contains([]string{"array", "map", "JsonFileLoader"}, name) {
		return name, ""
	}
	c.expect("<")
	for depth := 1; depth > 0; {
		text := c.take()
		depth += strings.Count(text, "<") - strings.Count(text, ">")
		if !strings.ContainsAny(text, "<>") {
			element = text
		}
	}
	return name, element
}

func (c *compiler) variable() *variable {
	v := &variable{}
	c.accept("notnull")
	v.typeName, v.elementType = c.typeName()
	v.name = c.take()
	if c.accept("=") {
		v.initial = c.expression(0)
	}
	return v
}

func (c *compiler) file() {
	for c.peek() != "" {
		modded := c.accept("modded")
		c.expect("class")
		class := &class{name: c.take(), methods: map[string]*method{}}
		if modded {
			class.parent = c.classes[class.name]
		} else if c.accept(":") {
			class.parent = c.classes[c.take()]
			c.require(class.parent != nil, "the parent is unknown")
		}
		c.expect("{")
		for !c.accept("}") {
			c.member(class)
		}
		c.expect(";")
		c.classes[class.name] = class
	}
}

func (c *compiler) member(owner *class) {
	is := map[string]bool{}
	for slices.Contains([]string{"static", "const", "protected", "override", "ref", "proto"}, c.peek()) {
		is[c.take()] = true
	}
	v := c.variable()
	if !c.accept("(") {
		// Without ref the engine would free the object, and Go would not.
		c.require(is["ref"] == (zero(v.typeName) == nil), "%s: objects need ref, and nothing else may have it", v.name)
		c.expect(";")
		if is["static"] {
			owner.statics = append(owner.statics, v)
		} else {
			owner.fields = append(owner.fields, v)
		}
		return
	}
	c.require(is["override"] == (owner.parent.method(v.name) != nil), "%s: override does not fit the parent", v.name)
	c.locals = nil
	m := &method{owner: owner, parameters: list(c, ")", func() *variable { return c.declare(c.variable()) })}
	owner.methods[v.name] = m
	if is["proto"] {
		c.expect(";")
	} else {
		m.body = c.statement()
	}
}

// declare is stricter than the engine, which lets some blocks share a name.
func (c *compiler) declare(v *variable) *variable {
	c.require(!slices.Contains(c.locals, v.name), "%s is declared twice", v.name)
	c.locals = append(c.locals, v.name)
	return v
}

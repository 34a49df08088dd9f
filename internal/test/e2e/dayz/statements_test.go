package dayz

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/shardwarden/shardwarden/internal/cli/enforce"
)

// A statement reports whether it returned from its method.
type statement func(*frame) (returned bool)

func nothing(*frame) bool { return false }

func (c *compiler) statement() statement {
	place := c.place()
	ran := new(atomic.Bool)
	if c.peek() != "{" && strings.HasPrefix(c.path, modFolder) {
		c.ran[place] = ran
	}
	run := c.bareStatement()
	return func(f *frame) bool {
		f.place = place
		ran.Store(true)
		return run(f)
	}
}

func (c *compiler) bareStatement() statement {
	switch {
	case c.accept("{"):
		var block []statement
		for !c.accept("}") {
			block = append(block, c.statement())
		}
		return func(f *frame) bool { return slices.ContainsFunc(block, func(run statement) bool { return run(f) }) }
	case c.accept("if"):
		condition := c.condition()
		then := c.statement()
		otherwise := statement(nothing)
		if c.accept("else") {
			otherwise = c.statement()
		}
		return func(f *frame) bool {
			if truth(*condition(f)) {
				return then(f)
			}
			return otherwise(f)
		}
	case c.accept("while"):
		return loop(nothing, c.condition(), nothing, c.statement())
	case c.accept("for"):
		c.expect("(")
		start := c.simple(";")
		condition := c.expression(0)
		c.expect(";")
		return loop(start, condition, c.simple(")"), c.statement())
	case c.accept("foreach"):
		return c.foreach()
	case c.accept("return"):
		result := constant(nil)
		if c.peek() != ";" {
			result = c.expression(0)
		}
		c.expect(";")
		return func(f *frame) bool {
			f.result = *result(f)
			return true
		}
	default:
		return c.simple(";")
	}
}

func (c *compiler) condition() expression {
	c.expect("(")
	defer c.expect(")")
	return c.expression(0)
}

func loop(start statement, condition expression, step, body statement) statement {
	return func(f *frame) bool {
		start(f)
		for truth(*condition(f)) {
			if body(f) {
				return true
			}
			step(f)
		}
		return false
	}
}

func (c *compiler) foreach() statement {
	c.expect("(")
	each := c.declare(c.variable())
	c.expect(":")
	collection := c.expression(0)
	c.expect(")")
	body := c.statement()
	return func(f *frame) bool {
		var items []any
		switch all := (*collection(f)).(type) {
		case *array:
			items = all.items
		default:
			entries := all.(*table).entries
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				items = append(items, entries[key])
			}
		}
		return slices.ContainsFunc(items, func(item any) bool {
			f.define(each, item)
			return body(f)
		})
	}
}

// simple reads declarations, an assignment or a call.
func (c *compiler) simple(closer string) statement {
	defer c.expect(closer)
	if c.tokens[1].Kind == enforce.Word || c.peek() == "array" {
		declared := []*variable{c.declare(c.variable())}
		for c.accept(",") {
			declared = append(declared, c.declare(&variable{name: c.take(), typeName: declared[0].typeName}))
		}
		return func(f *frame) bool {
			for _, v := range declared {
				f.define(v, f.initial(v))
			}
			return false
		}
	}
	target := c.expression(0)
	var value expression
	switch {
	case c.accept("="):
		value = c.expression(0)
	case c.accept("+="):
		value = binary(target, "+", c.expression(0))
	case c.accept("++"):
		value = binary(target, "+", constant(1))
	}
	return func(f *frame) bool {
		cell := target(f)
		if value != nil {
			assign(cell, *value(f))
		}
		return false
	}
}

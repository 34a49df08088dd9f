package dayz

import (
	"fmt"
	"strconv"

	"github.com/shardwarden/shardwarden/internal/cli/enforce"
)

// An expression gives the cell that holds its value, so that it can be assigned to,
// or be an out argument.
type expression func(*frame) *any

func cell(value any) *any { return &value }

func constant(value any) expression { return func(*frame) *any { return cell(value) } }

var precedence = map[string]int{"||": 1, "&&": 2, "==": 3, "!=": 3, "<": 4, ">": 4, ">=": 4, "+": 5, "-": 5, "*": 6, "%": 6}

func (c *compiler) expression(floor int) expression {
	left := c.operand()
	for c.accept(".") {
		left = c.selection(left, c.take())
	}
	for precedence[c.peek()] > floor {
		operator := c.take()
		left = binary(left, operator, c.expression(precedence[operator]))
	}
	return left
}

func (c *compiler) operand() expression {
	switch kind := c.tokens[0].Kind; {
	case kind == enforce.Number:
		number, err := strconv.Atoi(c.take())
		c.require(err == nil, "%v", err)
		return constant(number)
	case kind == enforce.Quoted:
		text, err := strconv.Unquote(c.take())
		c.require(err == nil, "%v", err)
		return constant(text)
	case c.peek() == "(":
		return c.condition()
	case c.accept("!"):
		operand := c.expression(len(precedence))
		return func(f *frame) *any { return cell(!truth(*operand(f))) }
	case c.accept("new"):
		name, element := c.typeName()
		arguments := c.arguments()
		return func(f *frame) *any { return cell(f.create(name, element, arguments(f))) }
	case c.accept("super"):
		c.expect(".")
		name := c.take()
		arguments := c.arguments()
		return func(f *frame) *any { return cell(f.invoke(f.class.parent, f.this, name, arguments(f))) }
	}
	name, _ := c.typeName()
	if c.peek() != "(" {
		return func(f *frame) *any { return f.lookUp(name) }
	}
	arguments := c.arguments()
	return func(f *frame) *any {
		switch {
		case f.class.method(name) == nil:
			return cell(f.invoke(f.classes["Global"], nil, name, arguments(f)))
		case f.this == nil:
			return cell(f.invoke(f.class, nil, name, arguments(f)))
		default:
			return cell(f.call(f.this, name, arguments(f)))
		}
	}
}

func (c *compiler) arguments() func(*frame) []*any {
	c.expect("(")
	arguments := list(c, ")", func() expression { return c.expression(0) })
	return func(f *frame) (cells []*any) {
		for _, argument := range arguments {
			cells = append(cells, argument(f))
		}
		return cells
	}
}

func (c *compiler) selection(of expression, name string) expression {
	if c.peek() == "(" {
		arguments := c.arguments()
		return func(f *frame) *any { return cell(f.call(*of(f), name, arguments(f))) }
	}
	return func(f *frame) *any {
		switch owner := (*of(f)).(type) {
		case *class:
			return found(f.statics[owner.name+"."+name], name)
		default:
			return found(owner.(*object).fields[name], name)
		}
	}
}

func binary(left expression, operator string, right expression) expression {
	return func(f *frame) *any {
		a := *left(f)
		switch operator {
		case "||":
			return cell(truth(a) || truth(*right(f)))
		case "&&":
			return cell(truth(a) && truth(*right(f)))
		}
		return cell(operate(a, operator, *right(f)))
	}
}

func operate(a any, operator string, b any) any {
	text, isText := a.(string)
	switch {
	case operator == "==" || operator == "!=":
		assign(cell(a), b) // for its check of the types
		return (a == b) == (operator == "==")
	case operator == "+" && isText:
		return text + fmt.Sprint(b)
	}
	x, y := int32(a.(int)), int32(b.(int))
	switch operator {
	case "+":
		return int(x + y)
	case "-":
		return int(x - y)
	case "*":
		return int(x * y)
	case "%":
		return int(x % y)
	default:
		return operator == "<" && x < y || operator == ">" && x > y || operator == ">=" && x >= y
	}
}

func truth(value any) bool {
	return value != nil && value != false && value != 0 && value != ""
}

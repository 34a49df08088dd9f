package dayz

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// Values are nil, bool, int, string, or one of these. A *class is a typename.
type (
	vector [3]float64
	array  struct{ items []any }
	table  struct {
		entries map[string]any
		absent  any
	}
	object struct {
		class  *class
		fields map[string]*any
	}
)

func zero(typeName string) any {
	return map[string]any{"bool": false, "int": 0, "float": 0, "string": "", "vector": vector{}}[typeName]
}

func assign(to *any, value any) {
	isObject := func(v any) bool { return v == nil || reflect.TypeOf(v).Kind() == reflect.Pointer }
	if reflect.TypeOf(*to) != reflect.TypeOf(value) && (!isObject(*to) || !isObject(value)) {
		panic(fmt.Sprintf("%#v is not of type %T", value, *to))
	}
	*to = value
}

func found(cell *any, name string) *any {
	if cell == nil {
		panic(name + " is not declared")
	}
	return cell
}

// A machine is one process of the game.
type machine struct {
	*program
	statics map[string]*any
	// native runs a proto method.
	native func(name string, arguments []*any) any
	place  string // of the statement that is running
}

type frame struct {
	*machine
	class  *class
	this   *object
	locals map[string]*any
	result any
}

func newMachine(p *program, native func(string, []*any) any) *machine {
	m := &machine{program: p, statics: map[string]*any{"true": cell(true), "false": cell(false), "null": cell(nil)}, native: native}
	for _, class := range p.classes {
		for _, v := range class.statics {
			m.statics[class.name+"."+v.name] = cell((&frame{machine: m}).initial(v))
		}
	}
	return m
}

// holds reports whether wanted is reachable from a static variable. The engine frees what is not.
func (m *machine) holds(wanted any) bool {
	seen := map[*object]bool{}
	var leads func(from any) bool
	leadsFromAny := func(cells map[string]*any) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(cells)), func(cell *any) bool { return leads(*cell) })
	}
	leads = func(from any) bool {
		switch from := from.(type) {
		case *array:
			return slices.ContainsFunc(from.items, leads)
		case *table:
			return slices.ContainsFunc(slices.Collect(maps.Values(from.entries)), leads)
		case *object:
			if !seen[from] {
				seen[from] = true
				return from == wanted || leadsFromAny(from.fields)
			}
		}
		return false
	}
	return leadsFromAny(m.statics)
}

func (f *frame) initial(v *variable) any {
	if v.initial == nil {
		return zero(v.typeName)
	}
	return *v.initial(f)
}

func (f *frame) define(v *variable, value any) {
	if o, isObject := value.(*object); isObject && !o.class.is(v.typeName) {
		panic(fmt.Sprintf("%s is not a %s", o.class.name, v.typeName))
	}
	f.locals[v.name] = cell(zero(v.typeName))
	assign(f.locals[v.name], value)
}

func (f *frame) lookUp(name string) *any {
	switch {
	case f.locals[name] != nil:
		return f.locals[name]
	case f.this != nil && f.this.fields[name] != nil:
		return f.this.fields[name]
	case f.class != nil && f.statics[f.class.name+"."+name] != nil:
		return f.statics[f.class.name+"."+name]
	case f.classes[name] != nil:
		return cell(f.classes[name])
	default:
		return found(f.statics[name], name)
	}
}

func (m *machine) create(name, element string, arguments []*any) any {
	switch name {
	case "array":
		return &array{}
	case "map":
		return &table{map[string]any{}, zero(element)}
	}
	o := &object{m.classes[name], map[string]*any{}}
	for _, v := range o.class.allFields() {
		o.fields[v.name] = cell((&frame{machine: m}).initial(v))
	}
	if o.class.methods[name] != nil || len(arguments) > 0 {
		m.invoke(o.class, o, name, arguments)
	}
	return o
}

func (m *machine) invoke(c *class, this *object, name string, arguments []*any) any {
	method := c.method(name)
	if method == nil || len(arguments) > len(method.parameters) {
		panic(fmt.Sprintf("%s has no method %s of %d parameters", c.name, name, len(arguments)))
	}
	if method.body == nil {
		return m.native(name, append([]*any{cell(this)}, arguments...))
	}
	f := &frame{machine: m, class: method.owner, this: this, locals: map[string]*any{}}
	for i, parameter := range method.parameters {
		if i < len(arguments) {
			f.define(parameter, *arguments[i])
		} else {
			f.define(parameter, *parameter.initial(f))
		}
	}
	method.body(f)
	return f.result
}

func (m *machine) call(on any, name string, arguments []*any) any {
	var first any
	if len(arguments) > 0 {
		first = *arguments[0]
	}
	switch on := on.(type) {
	case *object:
		return m.invoke(on.class, on, name, arguments)
	case *class:
		if name != "Cast" {
			return m.invoke(on, nil, name, arguments)
		}
		if o, _ := first.(*object); o != nil && o.class.is(on.name) {
			return o
		}
		return nil
	}
	return m.builtIn(on, name, first, arguments)
}

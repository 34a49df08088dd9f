package fields

import "reflect"

// Copier converts one struct that holds a definition to another.
type Copier[To, From any] struct {
	pairs []indexPair
}

// An indexPair is the position of one field in both structs.
type indexPair struct{ to, from int }

// NewCopier returns a copier of the table's fields that both structs have.
func NewCopier[To, From any]() Copier[To, From] {
	var copier Copier[To, From]
	sources := Of[From]()
	for _, to := range Of[To]() {
		for _, from := range sources {
			if to.Field == from.Field {
				copier.pairs = append(copier.pairs, indexPair{to.StructField.Index[0], from.StructField.Index[0]})
			}
		}
	}
	return copier
}

// Copy copies the fields that are not zero, so an optional field of a message stays
// absent if its value is zero. from may be nil.
func (c Copier[To, From]) Copy(to *To, from *From) {
	if from == nil {
		return
	}
	target, source := reflect.ValueOf(to).Elem(), reflect.ValueOf(from).Elem()
	for _, pair := range c.pairs {
		value := reflect.Indirect(source.Field(pair.from))
		if value.IsValid() && !value.IsZero() {
			assign(target.Field(pair.to), value)
		}
	}
}

// assign goes by kind, since the types may differ: an enum is a plain string in a message.
func assign(field, value reflect.Value) {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		field = field.Elem()
	}
	switch field.Kind() {
	case reflect.String:
		field.SetString(value.String())
	case reflect.Bool:
		field.SetBool(value.Bool())
	case reflect.Float64:
		field.SetFloat(value.Float())
	default:
		field.SetInt(value.Int())
	}
}

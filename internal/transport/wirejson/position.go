package wirejson

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/internal/shared/parse"
)

var (
	axes = []string{"x", "y", "z"}
	// derivedMembers are what Json.NET writes of a Unity vector besides its coordinates.
	derivedMembers = []string{"normalized", "magnitude", "sqrMagnitude"}
)

// position reads a position that is written as a string or an object, not as a list. Every
// list of doubles in the API is a position.
func (d *decoder) position(first token, list protoreflect.List, field protoreflect.FieldDescriptor) error {
	if first.kind == '{' {
		return d.positionObject(list, field)
	}
	coordinates, err := parse.Position(first.text)
	if err != nil {
		return d.fail("%v, not %.64q", err, first.text)
	}
	for _, coordinate := range coordinates {
		list.Append(protoreflect.ValueOfFloat64(coordinate))
	}
	return nil
}

func (d *decoder) positionObject(list protoreflect.List, field protoreflect.FieldDescriptor) error {
	var xyz [3]protoreflect.Value
	for {
		name, err := d.next()
		if err != nil {
			return err
		}
		if name.kind == '}' {
			break
		}
		axis := slices.Index(axes, strings.ToLower(name.text))
		switch {
		case slices.Contains(derivedMembers, name.text):
			err = d.tokens.SkipValue()
		case axis < 0:
			err = d.failMember("is not a known field; the fields are: x, y, z")
		case xyz[axis].IsValid():
			err = d.failMember("is given twice")
		default:
			xyz[axis], err = d.nextScalar(field)
		}
		if err != nil {
			return err
		}
	}
	if !xyz[0].IsValid() || !xyz[1].IsValid() {
		return d.fail("needs x and y")
	}
	for _, coordinate := range xyz {
		if coordinate.IsValid() {
			list.Append(coordinate)
		}
	}
	return nil
}

func (d *decoder) nextScalar(field protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	first, err := d.next()
	if err != nil {
		return protoreflect.Value{}, err
	}
	return d.scalar(first, field)
}

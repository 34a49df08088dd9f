// Package wirejson is the JSON of the HTTP and NATS doors, for any message of
// package api.
//
// It reads what game scripts write (0 and 1 for booleans, "" for nothing) but
// refuses an unknown or repeated field by name. It writes every field, also the
// false and the zero, and 64-bit integers as numbers. protojson does neither.
package wirejson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
	"github.com/shardwarden/shardwarden/registry"
)

// required names the field of a message for which 0 and absent differ.
var required = map[protoreflect.FullName]protoreflect.Name{
	"shardwarden.v1.Call":                        "rpc_id",
	"shardwarden.v1.GetRPCRequest":               "id",
	"shardwarden.v1.ReportPayloadFailureRequest": "rpc_id",
}

// isRaw is true of a text field that stands in JSON as the value that it spells.
func isRaw(field protoreflect.FieldDescriptor) bool { return field.Name() == "json" }

// Decode reads a request body into message. An empty body has no fields. The
// error is an [*api.Error] that names the field.
func Decode(body []byte, message proto.Message) error {
	if len(body) > registry.MaxDocumentBytes {
		return ErrTooLarge()
	}
	body = normalize(body)
	if check, ok := message.(*api.CheckRequest); ok {
		if readPlainCheck(body, check) {
			return nil
		}
		check.Reset()
	}
	return decodeAny(body, message)
}

func decodeAny(body []byte, message proto.Message) error {
	// Names are checked for repeats here, so that the error can name the field.
	d := decoder{jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true)), new(limits.Tally)}
	err := d.document(message.ProtoReflect())
	if err == nil {
		return nil
	}
	return explain(body, err)
}

// Weight is the [limits.Weight] of a body. A comma stands for a list entry.
func Weight(body []byte) int {
	return limits.Weight(len(body), bytes.Count(body, []byte{','}))
}

func normalize(body []byte) []byte {
	if len(body) > 0 && body[0] >= 0xEF { // a byte-order mark
		body, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), body) // what is left fails as JSON
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return []byte("{}")
	}
	return body
}

func explain(body []byte, err error) error {
	if known, ok := errors.AsType[*api.Error](err); ok && known.GetCode() == api.CodeLimitExceeded {
		return err
	}
	if deep := checkNesting(body); deep != nil {
		return deep
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return api.Errorf(api.CodeInvalidArgument, "%s is not valid JSON at byte %d: %v",
			fieldPath(syntax.JSONPointer), syntax.ByteOffset, syntax.Err)
	}
	return err
}

// ErrTooLarge returns the error for a body past the limit.
func ErrTooLarge() error {
	return api.Errorf(api.CodeLimitExceeded, "the request body is over the limit of 4 MiB")
}

// checkNesting need only run on a body that was refused: no message is as deep.
func checkNesting(body []byte) error {
	tokens := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true))
	for tokens.StackDepth() <= registry.MaxNesting {
		if _, err := tokens.ReadToken(); err != nil {
			return nil //nolint:nilerr // a syntax error is not ours to report
		}
	}
	return api.Errorf(api.CodeLimitExceeded, "%s is past the limit of nesting, %d", fieldPath(tokens.StackPointer()), registry.MaxNesting)
}

// fieldPath turns /calls/0/side into calls[0].side.
func fieldPath(pointer jsontext.Pointer) string {
	var path strings.Builder
	for step := range pointer.Tokens() {
		if step != "" && strings.Trim(step, "0123456789") == "" {
			fmt.Fprintf(&path, "[%.20s]", step)
		} else {
			fmt.Fprintf(&path, ".%.64s", step)
		}
	}
	if path.Len() == 0 {
		return "the body"
	}
	return strings.TrimPrefix(path.String(), ".")
}

type decoder struct {
	*jsontext.Decoder
	tally *limits.Tally
}

// fail blames the token just read.
func (d decoder) fail(format string, args ...any) error {
	return api.Errorf(api.CodeInvalidArgument, "%s %s", fieldPath(d.StackPointer()), fmt.Sprintf(format, args...))
}

func (d decoder) document(message protoreflect.Message) error {
	first, err := d.ReadToken()
	if err != nil {
		return err
	}
	if first.Kind() != '{' {
		return api.Errorf(api.CodeInvalidArgument, "the body must be a JSON object")
	}
	if err := d.object(message); err != nil {
		return err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return api.Errorf(api.CodeInvalidArgument, "the body goes on after its JSON object")
	}
	return nil
}

// object reads the rest of an object whose brace has been read.
func (d decoder) object(message protoreflect.Message) error {
	descriptor := message.Descriptor()
	fields, missing := descriptor.Fields(), required[descriptor.FullName()]
	var seen uint64 // by index; no message has 64 fields
	for {
		name, err := d.ReadToken()
		switch {
		case err != nil:
			return err
		case name.Kind() == '}' && missing != "":
			return d.fail("needs %s", missing)
		case name.Kind() == '}':
			return nil
		}
		field := fields.ByName(protoreflect.Name(name.String()))
		switch {
		case field == nil && d.StackDepth() == 1 && name.String() == tokenField:
			err = d.skipToken()
		case field == nil:
			return d.fail("is not a known field; the fields are: %s", fieldNames(fields))
		case seen&(1<<field.Index()) != 0:
			return d.fail("is given twice")
		default:
			seen |= 1 << field.Index()
			var present bool
			if present, err = d.field(message, field); present && field.Name() == missing {
				missing = ""
			}
		}
		if err != nil {
			return err
		}
	}
}

// skipToken reads the token as any text field, so that it cannot hide nesting.
func (d decoder) skipToken() error {
	var ignored wrapperspb.StringValue
	_, err := d.field(ignored.ProtoReflect(), ignored.ProtoReflect().Descriptor().Fields().Get(0))
	return err
}

func fieldNames(fields protoreflect.FieldDescriptors) string {
	names := make([]string, fields.Len())
	for i := range names {
		names[i] = string(fields.Get(i).Name())
	}
	return strings.Join(names, ", ")
}

func (d decoder) field(message protoreflect.Message, field protoreflect.FieldDescriptor) (present bool, err error) {
	if isRaw(field) {
		return d.raw(message, field)
	}
	token, err := d.ReadToken()
	if err != nil {
		return false, err
	}
	switch kind := token.Kind(); {
	case kind == 'n' || (kind == '"' && field.Kind() != protoreflect.StringKind && token.String() == ""):
		return false, nil
	case kind == '[' && field.IsList():
		return true, d.list(message.Mutable(field).List(), field)
	case kind == '[' && field.Name() == "renamed_from":
		return true, d.names(message, field)
	case kind == '[':
		if end, err := d.ReadToken(); err != nil || end.Kind() == ']' {
			return false, err
		}
		return false, api.Errorf(api.CodeInvalidArgument, "%s must not be a list", fieldPath(d.StackPointer().Parent()))
	case field.IsList() && kind == '"' && token.String() == "":
		return false, nil
	case field.IsList():
		return false, d.fail("must be a list")
	case field.Message() != nil:
		return true, d.message(token, message.Mutable(field).Message())
	default:
		value, err := d.scalar(token, field)
		if err == nil {
			message.Set(field, value)
		}
		return true, err
	}
}

// raw takes null and "" for absent, as scripts write an unset field. [] is a value.
func (d decoder) raw(message protoreflect.Message, field protoreflect.FieldDescriptor) (present bool, err error) {
	value, err := d.ReadValue()
	if present = err == nil && value.Kind() != 'n' && string(value) != `""`; present {
		message.Set(field, protoreflect.ValueOfString(string(value)))
	}
	return present, err
}

// names joins a list into a text field, so that a manifest file is also a request.
func (d decoder) names(message protoreflect.Message, field protoreflect.FieldDescriptor) error {
	var names []string
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == ']' {
			message.Set(field, protoreflect.ValueOfString(strings.Join(names, ",")))
			return err
		}
		name, err := d.scalar(token, field)
		if err := cmp.Or(err, d.tally.Add(field.Name(), 1)); err != nil {
			return err
		}
		names = append(names, name.String())
	}
}

func (d decoder) list(list protoreflect.List, field protoreflect.FieldDescriptor) error {
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == ']' {
			return err
		}
		if err := d.tally.Add(field.Name(), 1); err != nil {
			return err
		}
		if field.Message() != nil {
			err = d.message(token, list.AppendMutable().Message())
		} else {
			var value protoreflect.Value
			if value, err = d.scalar(token, field); err == nil {
				list.Append(value)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (d decoder) message(first jsontext.Token, message protoreflect.Message) error {
	if first.Kind() != '{' {
		return d.fail("must be an object")
	}
	return d.object(message)
}

func (d decoder) scalar(token jsontext.Token, field protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	kind := token.Kind()
	if kind == 'n' && field.Kind() == protoreflect.DoubleKind {
		// Many JSON writers spell a coordinate that is not finite so. That concerns
		// one call, and must not fail its batch.
		return protoreflect.ValueOfFloat64(math.NaN()), nil
	}
	if kind == '{' || kind == '[' || kind == 'n' || (field.Kind() == protoreflect.StringKind && kind != '"' && kind != '0') {
		return protoreflect.Value{}, d.fail("must be %s", expected(field))
	}
	value, err := parseScalar(token.String(), field)
	if err != nil {
		return value, d.fail("%v", err)
	}
	return value, nil
}

// Package wirejson is the JSON codec of the HTTP and NATS endpoints, for any message of
// package api. All its functions are safe for concurrent use.
//
// It exists because protojson does not suit game scripts. The decoder accepts what they
// write (0 and 1 for booleans, "" for an absent field), but refuses an unknown or
// repeated field by name. The encoder writes every field, even if it is false or zero,
// and writes 64-bit integers as numbers. A field that needs special treatment says so
// with an option of options.proto.
package wirejson

import (
	"bytes"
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

// Decode reads a request body into message. An empty body has no fields. The
// error is an [*api.Error] that names the field.
func Decode(body []byte, message proto.Message) error {
	if len(body) > registry.MaxDocumentBytes {
		return ErrTooLarge()
	}
	body = normalize(body)
	if check, ok := message.(*api.CheckRequest); ok {
		if decodeCheckFast(body, check) {
			return nil
		}
		check.Reset()
	}
	return decodeByReflection(body, message)
}

func decodeByReflection(body []byte, message proto.Message) error {
	d := decoder{newTokenizer(body), &limits.EntryCounter{Request: message.ProtoReflect().Descriptor()}}
	if err := d.document(message.ProtoReflect()); err != nil {
		return explain(body, err)
	}
	return nil
}

// newTokenizer allows repeated names, which the decoder refuses with a better message.
func newTokenizer(body []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true))
}

// Weight is the [limits.Weight] of a body. It counts each comma as a list entry.
func Weight(body []byte) int {
	return limits.Weight(len(body), bytes.Count(body, []byte{','}))
}

// normalize converts a body with a byte-order mark to UTF-8, and an empty one to {}.
func normalize(body []byte) []byte {
	if len(body) > 0 && body[0] >= 0xEF { // a byte-order mark
		body, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), body) // after an error, the result fails to parse
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return []byte("{}")
	}
	return body
}

// explain turns a decoding error into the most helpful error for the caller.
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

// checkNesting need only run on a body that was refused: no message nests that deep.
func checkNesting(body []byte) error {
	tokens := newTokenizer(body)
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
	entries *limits.EntryCounter
}

// fail returns an error about the JSON token that was just read.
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

// object reads the rest of an object whose opening brace has been read.
func (d decoder) object(message protoreflect.Message) error {
	fields := message.Descriptor().Fields()
	options := optionsOf(message.Descriptor())
	missing := options.alwaysPresent
	var seen fieldSet
	for {
		name, err := d.ReadToken()
		if err != nil {
			return err
		}
		if name.Kind() == '}' {
			break
		}
		field := fields.ByName(protoreflect.Name(name.String()))
		if field == nil && d.StackDepth() == 1 && name.String() == tokenField {
			if err := d.skipToken(); err != nil {
				return err
			}
			continue
		}
		if field == nil {
			return d.fail("is not a known field; the fields are: %s", fieldNames(fields))
		}
		if seen.has(field) {
			return d.fail("is given twice")
		}
		seen.add(field)
		present, err := d.field(message, field, options)
		if err != nil {
			return err
		}
		if present && field == missing {
			missing = nil
		}
	}
	if missing != nil {
		return d.fail("needs %s", missing.Name())
	}
	return nil
}

// skipToken skips the access token. It reads it as a string field, so that deep
// nesting cannot hide there.
func (d decoder) skipToken() error {
	var ignored wrapperspb.StringValue
	_, err := d.field(ignored.ProtoReflect(), ignored.ProtoReflect().Descriptor().Fields().Get(0), &messageOptions{})
	return err
}

func fieldNames(fields protoreflect.FieldDescriptors) string {
	names := make([]string, fields.Len())
	for i := range names {
		names[i] = string(fields.Get(i).Name())
	}
	return strings.Join(names, ", ")
}

// field reads the value of a field. null, "" and [] stand for an absent field of any type.
func (d decoder) field(message protoreflect.Message, field protoreflect.FieldDescriptor, options *messageOptions) (present bool, err error) {
	if options.rawJSON.has(field) {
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
	case kind == '[' && options.commaSeparated.has(field):
		return true, d.commaSeparated(message, field)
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

// raw stores the text of any JSON value. null and "" mean absent, because scripts
// write an unset field that way, but [] is a value.
func (d decoder) raw(message protoreflect.Message, field protoreflect.FieldDescriptor) (present bool, err error) {
	value, err := d.ReadValue()
	if err != nil || value.Kind() == 'n' || string(value) == `""` {
		return false, err
	}
	message.Set(field, protoreflect.ValueOfString(string(value)))
	return true, nil
}

// commaSeparated joins a list into a string field. Manifests write such a field as a
// list, and a manifest file must also be a valid request.
func (d decoder) commaSeparated(message protoreflect.Message, field protoreflect.FieldDescriptor) error {
	var parts []string
	for {
		token, err := d.ReadToken()
		if err != nil {
			return err
		}
		if token.Kind() == ']' {
			message.Set(field, protoreflect.ValueOfString(strings.Join(parts, ",")))
			return nil
		}
		part, err := d.scalar(token, field)
		if err != nil {
			return err
		}
		if err := d.entries.Add(field, 1); err != nil {
			return err
		}
		parts = append(parts, part.String())
	}
}

func (d decoder) list(list protoreflect.List, field protoreflect.FieldDescriptor) error {
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == ']' {
			return err
		}
		if err := d.entries.Add(field, 1); err != nil {
			return err
		}
		if err := d.listEntry(token, list, field); err != nil {
			return err
		}
	}
}

func (d decoder) listEntry(first jsontext.Token, list protoreflect.List, field protoreflect.FieldDescriptor) error {
	if field.Message() != nil {
		return d.message(first, list.AppendMutable().Message())
	}
	value, err := d.scalar(first, field)
	if err != nil {
		return err
	}
	list.Append(value)
	return nil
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
		// Many JSON writers write null for a coordinate that is not finite. That
		// concerns one call, and must not fail its whole batch.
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

package wirejson

import (
	"cmp"
	"encoding/base64"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
)

// Reply returns the body that answers a request: reply's fields after
// "ok": true, or, if err is set, "ok": false and the error.
func Reply(reply proto.Message, err error) []byte {
	out := make([]byte, 0, 256)
	if err != nil {
		out = appendObject(append(out, `{"ok":false,"error":`...), api.AsError(err).ProtoReflect(), false)
	} else {
		out = appendFields(append(out, `{"ok":true`...), reply.ProtoReflect(), false)
	}
	return append(out, "}\n"...)
}

// Request returns the body of a request. It omits zero fields, since absent means zero.
func Request(message proto.Message) []byte {
	return appendObject(nil, message.ProtoReflect(), true)
}

func appendObject(out []byte, message protoreflect.Message, omitZero bool) []byte {
	return append(appendFields(append(out, '{'), message, omitZero), '}')
}

func appendFields(out []byte, message protoreflect.Message, omitZero bool) []byte {
	fields := message.Descriptor().Fields()
	options := optionsOf(message.Descriptor())
	for i := range fields.Len() {
		field := fields.Get(i)
		if (omitZero || field.HasPresence()) && !message.Has(field) && field != options.alwaysPresent {
			continue
		}
		out = append(appendComma(out), '"')
		out = append(out, field.Name()...)
		out = append(out, `":`...)
		if options.rawJSON.has(field) {
			out = append(out, cmp.Or(message.Get(field).String(), "null")...) // the service has validated it
			continue
		}
		if !field.IsList() {
			out = appendValue(out, message.Get(field), field, omitZero)
			continue
		}
		out = append(out, '[')
		list := message.Get(field).List()
		for n := range list.Len() {
			out = appendValue(appendComma(out), list.Get(n), field, omitZero)
		}
		out = append(out, ']')
	}
	return out
}

// appendComma adds none before the first member of an object or list.
func appendComma(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

func appendValue(out []byte, value protoreflect.Value, field protoreflect.FieldDescriptor, omitZero bool) []byte {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return appendObject(out, value.Message(), omitZero)
	case protoreflect.BoolKind:
		return strconv.AppendBool(out, value.Bool())
	case protoreflect.Int32Kind, protoreflect.Int64Kind:
		return strconv.AppendInt(out, value.Int(), 10)
	case protoreflect.Uint64Kind:
		return strconv.AppendUint(out, value.Uint(), 10)
	case protoreflect.BytesKind:
		return append(base64.StdEncoding.AppendEncode(append(out, '"'), value.Bytes()), '"')
	case protoreflect.DoubleKind:
		number := value.Float()
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return strconv.AppendQuote(out, strconv.FormatFloat(number, 'g', -1, 64))
		}
		return strconv.AppendFloat(out, number, 'f', -1, 64)
	default:
		out, _ = jsontext.AppendQuote(out, value.String()) // invalid UTF-8 is replaced, so the error can be ignored
		return out
	}
}

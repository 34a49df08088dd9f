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

// Request returns message without its zero fields, which mean the same absent.
func Request(message proto.Message) []byte {
	return appendObject(nil, message.ProtoReflect(), true)
}

func appendObject(out []byte, message protoreflect.Message, sparse bool) []byte {
	return append(appendFields(append(out, '{'), message, sparse), '}')
}

func appendFields(out []byte, message protoreflect.Message, sparse bool) []byte {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if (sparse || field.HasPresence()) && !message.Has(field) && required[message.Descriptor().FullName()] != field.Name() {
			continue
		}
		out = append(append(append(separate(out), '"'), field.Name()...), `":`...)
		if isRaw(field) {
			out = append(out, cmp.Or(message.Get(field).String(), "null")...) // the service has validated it
			continue
		}
		if !field.IsList() {
			out = appendValue(out, message.Get(field), field, sparse)
			continue
		}
		out = append(out, '[')
		list := message.Get(field).List()
		for n := range list.Len() {
			out = appendValue(separate(out), list.Get(n), field, sparse)
		}
		out = append(out, ']')
	}
	return out
}

func separate(out []byte) []byte {
	if last := out[len(out)-1]; last == '{' || last == '[' {
		return out
	}
	return append(out, ',')
}

func appendValue(out []byte, value protoreflect.Value, field protoreflect.FieldDescriptor, sparse bool) []byte {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return appendObject(out, value.Message(), sparse)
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
		out, _ = jsontext.AppendQuote(out, value.String()) // invalid UTF-8 is replaced, which will do
		return out
	}
}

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

// pieceBytes is the size from which [ReplyInPieces] passes on what it has encoded.
const pieceBytes = 256 << 10

// An encoder appends messages to a buffer.
type encoder struct {
	omitZero bool
	// emit takes the text so far once that is long. If it is nil, the buffer just grows.
	emit func(piece []byte, last bool)
}

// Reply returns the body that answers a request: reply's fields after
// "ok": true, or, if err is set, "ok": false and the error.
func Reply(reply proto.Message, err error) []byte {
	return encoder{}.reply(reply, err)
}

// ReplyInPieces is [Reply] for a body that may be too large to hold: escapes can make a
// name six times as long, and each item of a list may repeat it. emit must not keep a piece.
func ReplyInPieces(reply proto.Message, err error, emit func(piece []byte, last bool)) {
	emit(encoder{emit: emit}.reply(reply, err), true)
}

// Request returns the body of a request. It omits zero fields, since absent means zero.
func Request(message proto.Message) []byte {
	return encoder{omitZero: true}.appendObject(nil, message.ProtoReflect())
}

func (e encoder) reply(reply proto.Message, err error) []byte {
	out := make([]byte, 0, 256)
	if err != nil {
		out = e.appendObject(append(out, `{"ok":false,"error":`...), api.AsError(err).ProtoReflect())
	} else {
		out = e.appendFields(append(out, `{"ok":true`...), reply.ProtoReflect())
	}
	return append(out, "}\n"...)
}

// flush emits a long buffer, except for the last byte, which appendComma looks at.
func (e encoder) flush(out []byte) []byte {
	if len(out) < pieceBytes || e.emit == nil {
		return out
	}
	last := len(out) - 1
	e.emit(out[:last], false)
	return append(out[:0], out[last])
}

func (e encoder) appendObject(out []byte, message protoreflect.Message) []byte {
	return append(e.appendFields(append(out, '{'), message), '}')
}

func (e encoder) appendFields(out []byte, message protoreflect.Message) []byte {
	fields := message.Descriptor().Fields()
	options := optionsOf(message.Descriptor())
	for i := range fields.Len() {
		field := fields.Get(i)
		if (e.omitZero || field.HasPresence()) && !message.Has(field) && field != options.alwaysPresent {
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
			out = e.appendValue(out, message.Get(field), field)
			continue
		}
		out = append(out, '[')
		list := message.Get(field).List()
		for n := range list.Len() {
			out = e.appendValue(appendComma(out), list.Get(n), field)
			out = e.flush(out)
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

func (e encoder) appendValue(out []byte, value protoreflect.Value, field protoreflect.FieldDescriptor) []byte {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return e.appendObject(out, value.Message())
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

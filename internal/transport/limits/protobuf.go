package limits

import (
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// A shape holds, by field number, the fields of a message that are or may hold lists.
type shape []*list

type list struct {
	name     protoreflect.Name
	repeated bool
	// packed is the size of an entry in a run of numbers: at least, for varints.
	packed int
	inner  shape
}

var shapes sync.Map // by protoreflect.FullName

func shapeOf(message protoreflect.MessageDescriptor, depth int) (out shape) {
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		found := &list{name: field.Name(), repeated: field.Cardinality() == protoreflect.Repeated}
		switch field.Kind() {
		case protoreflect.MessageKind:
			if depth < registry.MaxNesting {
				found.inner = shapeOf(field.Message(), depth+1)
			}
		case protoreflect.StringKind, protoreflect.BytesKind:
		case protoreflect.DoubleKind:
			found.packed = 8
		default:
			found.packed = 1
		}
		if found.repeated || found.inner != nil {
			out = append(out, make(shape, max(0, int(field.Number())+1-len(out)))...)
			out[field.Number()] = found
		}
	}
	return out
}

// WeighProtobuf returns the [Weight] of an encoded message without decoding it, or
// the limit that it passes.
func WeighProtobuf(data []byte, message protoreflect.MessageDescriptor) (int, error) {
	known, ok := shapes.Load(message.FullName())
	if !ok {
		known, _ = shapes.LoadOrStore(message.FullName(), shapeOf(message, 1))
	}
	var tally Tally
	err := known.(shape).count(data, &tally) //nolint:errcheck // nothing else is stored
	return Weight(len(data), tally.Entries), err
}

func (s shape) count(data []byte, tally *Tally) error {
	for len(data) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(data)
		size := protowire.ConsumeFieldValue(number, kind, data[max(tagSize, 0):])
		if tagSize < 0 || size < 0 {
			return api.Errorf(api.CodeInvalidArgument, "the request is not valid protobuf")
		}
		value := data[tagSize : tagSize+size]
		if data = data[tagSize+size:]; int(number) >= len(s) || s[number] == nil {
			continue
		}
		field, entries := s[number], 1
		var content []byte
		if kind == protowire.BytesType {
			if content, _ = protowire.ConsumeBytes(value); field.packed > 0 {
				entries = field.entriesIn(content)
			}
		}
		if field.repeated {
			if err := tally.Add(field.name, entries); err != nil {
				return err
			}
		}
		if field.inner != nil {
			if err := field.inner.count(content, tally); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *list) entriesIn(run []byte) (entries int) {
	if l.packed > 1 {
		return len(run) / l.packed
	}
	for _, b := range run {
		if b < 0x80 { // the last byte of a varint
			entries++
		}
	}
	return entries
}

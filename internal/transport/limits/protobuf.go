package limits

import (
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// A layout holds the fields of a message that are lists or may contain lists, indexed
// by field number. It spares the scan a descriptor look-up for each field.
type layout []*layoutField

type layoutField struct {
	descriptor protoreflect.FieldDescriptor
	repeated   bool
	packing    packing
	inner      layout // nil unless the field is a message with lists
}

// packing says how a list of numbers is encoded when its entries share one tag.
type packing int

const (
	notPackable packing = iota
	packedVarints
	packedDoubles
)

var layouts sync.Map // from protoreflect.FullName to layout

func layoutOf(message protoreflect.MessageDescriptor, depth int) (out layout) {
	for i := range message.Fields().Len() {
		descriptor := message.Fields().Get(i)
		field := &layoutField{descriptor: descriptor, repeated: descriptor.Cardinality() == protoreflect.Repeated}
		switch descriptor.Kind() {
		case protoreflect.MessageKind:
			if depth < registry.MaxNesting {
				field.inner = layoutOf(descriptor.Message(), depth+1)
			}
		case protoreflect.StringKind, protoreflect.BytesKind:
			field.packing = notPackable
		case protoreflect.DoubleKind:
			field.packing = packedDoubles
		default:
			field.packing = packedVarints
		}
		if field.repeated || field.inner != nil {
			for len(out) <= int(descriptor.Number()) {
				out = append(out, nil)
			}
			out[descriptor.Number()] = field
		}
	}
	return out
}

// WeighProtobuf returns the [Weight] of an encoded message without decoding it. It
// fails if a list has too many entries.
func WeighProtobuf(data []byte, message protoreflect.MessageDescriptor) (int, error) {
	cached, ok := layouts.Load(message.FullName())
	if !ok {
		cached, _ = layouts.LoadOrStore(message.FullName(), layoutOf(message, 1))
	}
	counter := EntryCounter{Request: message}
	err := cached.(layout).count(data, &counter) //nolint:errcheck // nothing else is stored
	return Weight(len(data), counter.total), err
}

func (l layout) count(data []byte, counter *EntryCounter) error {
	for len(data) > 0 {
		number, wireType, tagSize := protowire.ConsumeTag(data)
		size := protowire.ConsumeFieldValue(number, wireType, data[max(tagSize, 0):])
		if tagSize < 0 || size < 0 {
			return api.Errorf(api.CodeInvalidArgument, "the request is not valid protobuf")
		}
		value := data[tagSize : tagSize+size]
		data = data[tagSize+size:]
		if int(number) >= len(l) || l[number] == nil {
			continue
		}
		field := l[number]
		entries := 1
		var content []byte
		if wireType == protowire.BytesType {
			content, _ = protowire.ConsumeBytes(value)
			entries = field.packing.entriesIn(content)
		}
		if field.repeated {
			if err := counter.Add(field.descriptor, entries); err != nil {
				return err
			}
		}
		if field.inner != nil {
			if err := field.inner.count(content, counter); err != nil {
				return err
			}
		}
	}
	return nil
}

// entriesIn returns how many list entries a length-delimited value holds.
func (p packing) entriesIn(content []byte) int {
	switch p {
	case packedDoubles:
		return len(content) / protowire.SizeFixed64()
	case packedVarints:
		entries := 0
		for _, b := range content {
			if b < 0x80 { // the last byte of a varint
				entries++
			}
		}
		return entries
	default:
		return 1
	}
}

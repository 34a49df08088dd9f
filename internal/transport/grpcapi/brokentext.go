package grpcapi

import (
	"bytes"
	"cmp"
	"fmt"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/itemfault"
)

// unmarshal is [proto.Unmarshal], except that a string that is not UTF-8 fails only the item
// of a batch that it is in. Stubs in C++ and some other languages send such strings.
func unmarshal(encoded []byte, request proto.Message) error {
	if proto.Unmarshal(encoded, request) == nil {
		return nil
	}
	cleaned, brokenField := withoutBrokenText(encoded, request.ProtoReflect().Descriptor())
	if brokenField != "" {
		return fmt.Errorf("%s is not valid UTF-8", brokenField)
	}
	return proto.Unmarshal(cleaned, request)
}

// withoutBrokenText encodes a message again without its broken strings. It mends those with
// the option lossy, and gives an item of a batch its fault. brokenField is the path of the
// first other one. No message of the API contains its own type, which bounds the recursion.
func withoutBrokenText(encoded []byte, message protoreflect.MessageDescriptor) (cleaned []byte, brokenField string) {
	for len(encoded) > 0 {
		number, kind, size := protowire.ConsumeField(encoded)
		if size < 0 {
			return append(cleaned, encoded...), brokenField // proto.Unmarshal will say what is wrong
		}
		whole := encoded[:size]
		encoded = encoded[size:]
		field := message.Fields().ByNumber(number)
		if field == nil || kind != protowire.BytesType {
			cleaned = append(cleaned, whole...)
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(whole)
		value, _ := protowire.ConsumeBytes(whole[tagSize:])
		value, broken := cleanValue(value, field)
		brokenField = cmp.Or(brokenField, broken)
		cleaned = protowire.AppendBytes(append(cleaned, whole[:tagSize]...), value)
	}
	return cleaned, brokenField
}

func cleanValue(value []byte, field protoreflect.FieldDescriptor) (cleaned []byte, brokenField string) {
	if field.Message() != nil {
		cleaned, brokenField = withoutBrokenText(value, field.Message())
		switch {
		case brokenField == "":
			return cleaned, ""
		case proto.GetExtension(field.Options(), api.E_Batch) == true:
			return itemfault.Append(cleaned, brokenField+" is not valid UTF-8"), ""
		default:
			return cleaned, string(field.Name()) + "." + brokenField
		}
	}
	switch {
	case field.Kind() != protoreflect.StringKind || utf8.Valid(value):
		return value, ""
	case proto.GetExtension(field.Options(), api.E_Lossy) == true:
		return bytes.ToValidUTF8(value, []byte("\uFFFD")), ""
	default:
		return nil, string(field.Name())
	}
}

package client

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"
)

// RPC ties the payload type T to a registered RPC. Senders and receivers use the same value.
type RPC[T any] struct {
	// ID is the id in the registry.
	ID int32
	// Type tells this payload type from others that are sent under the same ID. The default
	// is the name of T, without its package.
	Type string
	// Codec is [JSON] by default.
	Codec Codec
}

func (r RPC[T]) withDefaults() RPC[T] {
	named := reflect.TypeFor[T]()
	for named.Kind() == reflect.Pointer {
		named = named.Elem()
	}
	r.Type = cmp.Or(r.Type, named.Name())
	if r.Codec == nil {
		r.Codec = JSON{}
	}
	return r
}

// Codec turns payloads into bytes and back. It must be safe for concurrent use.
type Codec interface {
	Marshal(value any) ([]byte, error)
	// Unmarshal gets a pointer to a zero value. It may keep data.
	Unmarshal(data []byte, into any) error
}

// JSON is the [Codec] of package encoding/json. Shards that use HTTP get its
// payloads as plain JSON.
type JSON struct{}

// Marshal implements [Codec].
func (JSON) Marshal(value any) ([]byte, error) { return json.Marshal(value) }

// Unmarshal implements [Codec]. It treats an empty payload as null.
func (JSON) Unmarshal(data []byte, into any) error {
	if len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, into)
}

// Protobuf is the [Codec] for payload types that are pointers to generated messages.
type Protobuf struct{}

// Marshal implements [Codec].
func (Protobuf) Marshal(value any) ([]byte, error) {
	message, ok := value.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a protobuf message", value)
	}
	return proto.Marshal(message)
}

// Unmarshal implements [Codec].
func (Protobuf) Unmarshal(data []byte, into any) error {
	target := reflect.ValueOf(into).Elem()
	zero, ok := target.Interface().(proto.Message)
	if !ok {
		return fmt.Errorf("%s is not a protobuf message", target.Type())
	}
	message := zero.ProtoReflect().New().Interface()
	target.Set(reflect.ValueOf(message))
	return proto.Unmarshal(data, message)
}

package client

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"
)

// RPC ties a payload type to a registered id. Senders and receivers share it.
type RPC[T any] struct {
	// ID is the registered id, and so the id of the handler.
	ID int32
	// Type tells this payload type from the others of that id. The default is T's
	// name without its package.
	Type string
	// Codec is [JSON] by default.
	Codec Codec
}

func (r RPC[T]) withDefaults() RPC[T] {
	named := reflect.TypeFor[T]()
	for named.Kind() == reflect.Pointer {
		named = named.Elem()
	}
	if r.Type = cmp.Or(r.Type, named.Name()); r.Codec == nil {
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

// Unmarshal takes no payload at all for null.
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
		return nil, fmt.Errorf("%T is no protobuf message", value)
	}
	return proto.Marshal(message)
}

// Unmarshal implements [Codec].
func (Protobuf) Unmarshal(data []byte, into any) error {
	target := reflect.ValueOf(into).Elem()
	zero, ok := target.Interface().(proto.Message)
	if !ok {
		return fmt.Errorf("%s is no protobuf message", target.Type())
	}
	message := zero.ProtoReflect().New().Interface()
	target.Set(reflect.ValueOf(message))
	return proto.Unmarshal(data, message)
}

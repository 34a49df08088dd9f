// Package itemfault lets a decoder tell a service that one item of a batch could not be read,
// so that the service refuses that item and serves the others. A batch is a list with the
// option batch of options.proto, and its service must call [Of] on each item.
//
// The fault travels in the item itself, as a field that no message declares. A gRPC caller
// can set it too, which only fails its own item.
package itemfault

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
)

const (
	faultField = protowire.MaxValidNumber
	maxBytes   = 1024
)

// Append adds a fault to an encoded item, or to the unknown fields of a decoded one.
func Append(item []byte, fault string) []byte {
	item = protowire.AppendTag(item, faultField, protowire.BytesType)
	return protowire.AppendString(item, fault)
}

// Of returns why an item could not be read, or nil if it could. The fields of such an item
// are only those that were readable.
func Of(item proto.Message) error {
	unknown := item.ProtoReflect().GetUnknown()
	for len(unknown) > 0 {
		number, kind, size := protowire.ConsumeField(unknown)
		if size < 0 {
			break
		}
		if number == faultField && kind == protowire.BytesType {
			fault, _ := protowire.ConsumeString(unknown[protowire.SizeTag(number):])
			return &api.Error{Code: api.CodeInvalidArgument, Message: strings.ToValidUTF8(fault[:min(len(fault), maxBytes)], "")}
		}
		unknown = unknown[size:]
	}
	return nil
}

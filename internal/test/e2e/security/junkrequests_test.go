//go:build linux && memory

package security

import (
	"cmp"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/transport"
	"github.com/shardwarden/shardwarden/registry"
)

// junkRequests returns what the type of a request alone suggests: every list is as long as it may
// be, or, if there is none, one string has the size of a whole request.
func junkRequests(t *testing.T, op *transport.Operation) []fullRequest {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(op.Method.Input().FullName())
	must(t, err)
	request := kind.New()
	room := registry.MaxDocumentBytes/len(`{},`) - 1000
	if fillLists(request, map[protoreflect.Name]bool{}, &room) {
		if shard := request.Descriptor().Fields().ByName("shard"); shard != nil {
			request.Set(shard, protoreflect.ValueOfString("s"))
		}
		return []fullRequest{{"full lists", request.Interface(), ""}}
	}
	for i := range request.Descriptor().Fields().Len() {
		if field := request.Descriptor().Fields().Get(i); field.Kind() == protoreflect.StringKind {
			request.Set(field, protoreflect.ValueOfString(strings.Repeat("x", registry.MaxDocumentBytes-1000)))
			return []fullRequest{{"long string", request.Interface(), ""}}
		}
	}
	return nil
}

// fillLists fills the first list of each name with empty entries, while there is room. It reports
// whether there was a list.
func fillLists(message protoreflect.Message, filled map[protoreflect.Name]bool, room *int) (found bool) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		switch {
		case field.IsList() && !filled[field.Name()]:
			filled[field.Name()] = true
			found = true
			limit, _ := proto.GetExtension(field.Options(), api.E_MaxEntries).(int32)
			entries := min(int(cmp.Or(limit, 64*registry.MaxCalls)), *room)
			*room -= entries
			list := message.Mutable(field).List()
			for range entries {
				list.Append(list.NewElement())
			}
			if field.Message() != nil && entries > 0 {
				fillLists(list.Get(0).Message(), filled, room)
			}
		case !field.IsList() && field.Message() != nil:
			found = fillLists(message.Mutable(field).Message(), filled, room) || found
		}
	}
	return found
}

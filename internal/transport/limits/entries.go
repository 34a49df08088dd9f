package limits

import (
	"cmp"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// defaultMaxEntries allows 64 target kinds for each call of the largest check.
	defaultMaxEntries = 64 * registry.MaxCalls
	// uncheckedEntries is how many entries a request may have before any count against
	// the limit of their list. So few are cheap to decode, and the service can then
	// give a better error.
	uncheckedEntries = registry.MaxCalls
)

// EntryCounter counts the list entries of one request, and enforces the option
// max_entries of options.proto.
type EntryCounter struct {
	// Request is the type of the whole request.
	Request protoreflect.MessageDescriptor

	total int
	// Only a request with more than uncheckedEntries allocates these.
	byName map[protoreflect.Name]int
	limits map[protoreflect.FieldDescriptor]int
}

// Add counts entries of a list, and fails once the list is well past its limit.
func (c *EntryCounter) Add(list protoreflect.FieldDescriptor, entries int) error {
	c.total += entries
	if c.total <= uncheckedEntries {
		return nil
	}
	if c.byName == nil {
		c.byName = map[protoreflect.Name]int{}
		c.limits = map[protoreflect.FieldDescriptor]int{}
	}
	limit, cached := c.limits[list]
	if !cached {
		limit = c.limitOf(list)
		c.limits[list] = limit
	}
	c.byName[list.Name()] += entries
	if c.byName[list.Name()] > limit {
		return api.Errorf(api.CodeLimitExceeded, "%s has more than %d entries in one request, which is the limit", list.Name(), limit)
	}
	return nil
}

func (c *EntryCounter) limitOf(list protoreflect.FieldDescriptor) int {
	fields := c.Request.Fields()
	for i := range fields.Len() {
		isBatch, _ := proto.GetExtension(fields.Get(i).Options(), api.E_Batch).(bool)
		if isBatch && fields.Get(i).Message() == list.ContainingMessage() {
			return defaultMaxEntries
		}
	}
	limit, _ := proto.GetExtension(list.Options(), api.E_MaxEntries).(int32)
	return cmp.Or(int(limit), defaultMaxEntries)
}

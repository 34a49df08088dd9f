package limits

import (
	"cmp"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/registry"
)

// listLimits bounds the entries of a field, summed over one request.
var listLimits = map[protoreflect.Name]int{
	"calls": registry.MaxCalls, "modules": 20_000, "rpcs": 200_000, "reserved_ids": 200_000, "claim": 1024,
	"messages": 4096, "returns": 4096, "verdicts": 4096,
	"connects": 4096, "disconnects": 4096, "opened": 4096, "take_backs": 4096,
}

// otherLimit is 64 kinds for each call of the largest check.
const otherLimit = 64 * registry.MaxCalls

// Tally counts the list entries of one request. The zero Tally is ready.
type Tally struct {
	Entries int
	// lists starts only when a request is large enough to pass a limit.
	lists map[protoreflect.Name]int
	// inBatch is set once there are connects. Each of those may have the most claims.
	inBatch bool
}

// Add fails once a list is well past its limit. One that is only just past it is
// cheap to decode, and left to the service, which can say more.
func (t *Tally) Add(list protoreflect.Name, entries int) error {
	t.inBatch = t.inBatch || list == "connects"
	t.Entries += entries
	if t.Entries <= registry.MaxCalls {
		return nil
	}
	if t.lists == nil {
		t.lists = map[protoreflect.Name]int{}
	}
	t.lists[list] += entries
	limit := cmp.Or(listLimits[list], otherLimit)
	if list == "claim" && t.inBatch {
		limit = otherLimit
	}
	if t.lists[list] > limit {
		return api.Errorf(api.CodeLimitExceeded, "%s has more than %d entries in one request, which is the limit", list, limit)
	}
	return nil
}

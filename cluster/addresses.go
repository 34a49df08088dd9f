package cluster

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/cluster/internal/storage"
	"github.com/shardwarden/shardwarden/fsm"
)

// hintLifetime is long enough to elect a leader, which then records the new address.
const hintLifetime = 30 * time.Second

// An addressBook finds the addresses of members. Raft knows members by id alone, so a
// move changes only a record in the replicated state, and two nodes may swap addresses.
type addressBook struct {
	machine *fsm.FSM
	folder  *storage.Folder

	// hints has the addresses that members have announced directly. Without them, a
	// cluster whose nodes have all moved could elect no leader to record the new ones.
	mu    sync.Mutex
	hints map[string]addressHint
}

type addressHint struct {
	member  fsm.Member
	expires time.Time
}

// find prefers a hint. Then it takes the record that the folder held at the start,
// until the FSM has applied that much of the log, and after that the FSM's.
func (b *addressBook) find(id string) (fsm.Member, bool) {
	b.mu.Lock()
	hint := b.hints[id]
	b.mu.Unlock()
	if time.Now().Before(hint.expires) {
		return hint.member, true
	}
	state := b.machine.State()
	if member, ok := b.folder.Members[id]; ok && state.Index < b.folder.LastIndex {
		return member, true
	}
	return state.Member(id)
}

// all returns the members, sorted by id. It may include nodes that have left.
func (b *addressBook) all() []fsm.Member {
	ids := slices.Collect(maps.Keys(b.folder.Members))
	for _, member := range b.machine.State().Members {
		ids = append(ids, member.ID)
	}
	slices.Sort(ids)
	var members []fsm.Member
	for _, id := range slices.Compact(ids) {
		if member, ok := b.find(id); ok {
			members = append(members, member)
		}
	}
	return members
}

// addHint must be called only for known members, which bounds the table.
func (b *addressBook) addHint(member fsm.Member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.hints, func(_ string, old addressHint) bool { return time.Now().After(old.expires) })
	b.hints[member.ID] = addressHint{member, time.Now().Add(hintLifetime)}
}

package cluster

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/fsm"
)

// hintLife outlasts the election that a hint makes possible.
const hintLife = 30 * time.Second

// An addressBook finds members. Raft knows them by id alone, so a node that
// moves changes a record, not Raft's configuration, and two may swap addresses.
type addressBook struct {
	machine *fsm.FSM
	folder  *folder

	// A node that has moved says so to each member. Without that, a cluster
	// whose nodes all moved could elect no leader to record their addresses.
	mu    sync.Mutex
	hints map[string]hint
}

type hint struct {
	member fsm.Member
	until  time.Time
}

func (b *addressBook) find(id string) (fsm.Member, bool) {
	b.mu.Lock()
	told := b.hints[id]
	b.mu.Unlock()
	if time.Now().Before(told.until) {
		return told.member, true
	}
	state := b.machine.State()
	if member, ok := b.folder.members[id]; ok && state.Index < b.folder.lastIndex {
		return member, true
	}
	return state.Member(id)
}

// all may include nodes that have left.
func (b *addressBook) all() []fsm.Member {
	ids := slices.Collect(maps.Keys(b.folder.members))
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

// hint is for known members only, which bounds the table.
func (b *addressBook) hint(member fsm.Member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.hints, func(_ string, old hint) bool { return time.Now().After(old.until) })
	b.hints[member.ID] = hint{member, time.Now().Add(hintLife)}
}

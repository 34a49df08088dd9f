package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	// entriesPerKind keeps a shard that registers in a loop from pushing the record
	// of tokens and members out of the trail.
	entriesPerKind = 1000
	maxDetailBytes = 600
	changesNamed   = 5
)

// Stamp says who asked for a command, and when, by the clock of the node that
// was asked.
type Stamp struct {
	By string `json:"by,omitempty"`
	// From is the address of whoever asked.
	From string    `json:"from,omitempty"`
	At   time.Time `json:"at,omitzero"`
}

// Note is what was done.
type Note struct {
	// Action is a kind and a verb, such as "token.revoke".
	Action string `json:"action"`
	Detail string `json:"detail"`
}

// Entry is one line of the audit trail.
type Entry struct {
	// Index is that of the log entry.
	Index uint64 `json:"index"`
	Stamp
	Note
}

// A trail holds the latest entries of each kind, oldest first.
type trail map[string][]Entry

func (t trail) add(entry Entry) {
	kind, _, _ := strings.Cut(entry.Action, ".")
	// Older states may share the array. They never look beyond their own length.
	t[kind] = append(t[kind][max(0, len(t[kind])-entriesPerKind+1):], entry)
}

// Audit returns the audit trail, oldest first.
func (s *State) Audit() []Entry {
	entries := slices.Concat(slices.Collect(maps.Values(s.trail))...)
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Index, b.Index) })
	return entries
}

// record is called at most once for a command.
func (s *State) record(stamp Stamp, action, detail string) {
	if len(detail) > maxDetailBytes {
		detail = strings.ToValidUTF8(detail[:maxDetailBytes], "") + "..."
	}
	next := trail{}
	maps.Copy(next, s.trail)
	next.add(Entry{s.Index, stamp, Note{action, detail}})
	s.trail = next
}

// summarize names updates first: they are what an audit looks for, and must not
// hide behind a run of new items.
func summarize(revision uint64, changes []registry.Change) string {
	var named []string
	count := 0
	for _, created := range []bool{false, true} {
		for i := range changes {
			if !changes[i].TookEffect() || (changes[i].Outcome == registry.Created) != created {
				continue
			}
			if count++; count <= changesNamed {
				named = append(named, changes[i].String())
			}
		}
	}
	if count > changesNamed {
		return fmt.Sprintf("revision %d, %d changes: %s; ...", revision, count, strings.Join(named, "; "))
	}
	return fmt.Sprintf("revision %d: %s", revision, strings.Join(named, "; "))
}

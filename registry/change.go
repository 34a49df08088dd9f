package registry

import "fmt"

// Outcome says what became of one declared item.
type Outcome string

// The outcomes of a registration.
const (
	Created   Outcome = "created"
	Unchanged Outcome = "unchanged"
	// Differs means that the RPC is registered with other rules, which stand.
	Differs Outcome = "differs"
	Updated Outcome = "updated"
	// Renamed and NowRetired are updates, in which rules may have changed too.
	Renamed    Outcome = "renamed"
	NowRetired Outcome = "retired"
	// Superseded means that the module is registered with a later version, which stands.
	Superseded Outcome = "superseded"
	// Removed comes only from a purge.
	Removed Outcome = "removed"
)

// Kind says which sort of item a [Change] is about.
type Kind string

// The items that a manifest declares.
const (
	KindVersion    Kind = "version"
	KindRange      Kind = "range"
	KindReservedID Kind = "reserved_id"
	KindRPC        Kind = "rpc"
)

// Change is a declared item that was not already registered exactly so.
type Change struct {
	Kind    Kind    `json:"kind"`
	Outcome Outcome `json:"outcome"`
	Module  string  `json:"module"`
	Name    string  `json:"name,omitempty"`
	ID      int32   `json:"id,omitempty"`
	// Fields names the rules that differ or were updated.
	Fields []string `json:"fields,omitempty"`
	// Detail is for people: a range's ends, or old and new values.
	Detail string `json:"detail,omitempty"`
}

// TookEffect is false of a change that was only declared.
func (c Change) TookEffect() bool {
	return c.Outcome != Unchanged && c.Outcome != Differs && c.Outcome != Superseded
}

// String names the item and says what became of it.
func (c Change) String() string {
	var text string
	switch c.Kind {
	case KindRPC:
		text = fmt.Sprintf("%s %s.%s", c.Outcome, c.Module, c.Name)
		if c.Detail == "" {
			return fmt.Sprintf("%s, id %d", text, c.ID)
		}
		return fmt.Sprintf("%s (%s)", text, c.Detail)
	case KindReservedID:
		if text = "reserved"; c.Outcome == Removed {
			text = "removed reserved"
		}
		return fmt.Sprintf("%s id %d for %s", text, c.ID, c.Module)
	default:
		return fmt.Sprintf("%s %s %s of %s", c.Outcome, c.Kind, c.Detail, c.Module)
	}
}

// ChangeFrom says how d came of old, which is nil if d is new.
func (d *Definition) ChangeFrom(old *Definition) Change {
	change := Change{Kind: KindRPC, Outcome: Created, Module: d.Module, Name: d.Name, ID: d.ID}
	if old == nil {
		return change
	}
	switch change.Fields, change.Detail = old.differences(d); {
	case d.Retired && !old.Retired:
		if change.Outcome = NowRetired; len(change.Fields) == 1 {
			change.Detail = ""
		}
	case d.Name != old.Name:
		change.Outcome = Renamed
	default:
		change.Outcome = Updated
	}
	return change
}

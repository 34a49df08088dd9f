package fsm

import "slices"

// ItemsSince is [State.ChangesSince] for a caller who needs only the number of items.
func (s *State) ItemsSince(fingerprint string) (items int, ok bool) {
	if fingerprint == s.Registry.Fingerprint() {
		return 0, true
	}
	for _, entry := range slices.Backward(s.backlog) {
		items += entry.items
		if entry.from == fingerprint {
			return items, true
		}
	}
	return 0, false
}

// Items returns the number of edits and changes in a module's history.
func (c Chronicle) Items(module string) (items int) {
	for _, edit := range c.edits(module) {
		items += 1 + len(edit.Outline) + len(edit.Reserved) + len(edit.Created) + len(edit.Replaced)
	}
	return items
}

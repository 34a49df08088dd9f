package registry

import "strconv"

// Padded returns r with that many more entries in the trees that the limits count. It
// spares a test the hashing of each. The entries have no other effect on ids above 0.
func (r *Registry) Padded(definitions, modules, reservedIDs int32) *Registry {
	padded, filler := r.clone(), &Definition{}
	for n := range definitions {
		padded.definitions.Load(n-definitions, filler)
	}
	for n := range modules {
		padded.modules.Set("padding "+strconv.Itoa(int(n)), moduleState{})
	}
	for n := range reservedIDs {
		padded.reserved.Load(n-reservedIDs, "padding")
	}
	return padded
}

// Stateless reports whether Judge can give r.
func (r Reason) Stateless() bool { return r.info().message != nil }

// Explanation is the console's tooltip for r.
func (r Reason) Explanation() string { return r.info().explanation }

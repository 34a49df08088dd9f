package registry

// Named returns the definition with that [Definition.FullName], or nil. It must not
// be modified.
func (r *Registry) Named(fullName string) *Definition {
	// Both a module and a name may hold dots.
	for at := range len(fullName) {
		if fullName[at] != '.' {
			continue
		}
		if id, known := r.ids.Get(nameKey(fullName[:at], fullName[at+1:])); known {
			return r.Definition(id)
		}
	}
	return nil
}

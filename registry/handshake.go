package registry

import (
	"cmp"
	"slices"
)

// MismatchReason says how a caller's copy of a module differs from the registry.
type MismatchReason string

// The reasons of a [Mismatch]. They are stable; more may be added.
const (
	// RPCDiffers means that the id is registered with another name or other rules.
	RPCDiffers MismatchReason = "differs"
	// RPCRetired means that the caller uses an RPC that is retired.
	RPCRetired MismatchReason = "retired"
	// RPCUnregistered means that the caller uses an id that the module does not define.
	RPCUnregistered MismatchReason = "unregistered"
	// RPCMissing means that the caller lacks the RPC.
	RPCMissing MismatchReason = "missing"

	// UnknownModule means that the module is not registered.
	UnknownModule MismatchReason = "unknown_module"
	// UnknownRelease means that the module never had the caller's fingerprint or version,
	// as far as its history goes. To learn more, the caller must present its RPCs.
	UnknownRelease MismatchReason = "unknown_release"
)

// Mismatch is one finding of a handshake. Name and ID are empty if it is about a
// whole module.
type Mismatch struct {
	Reason MismatchReason
	Module string
	Name   string
	ID     int32
	// Fields names the rules that differ, where the caller's are known.
	Fields []string
	// Detail is text for people to read. Values read "presented -> registered".
	Detail string
}

// Compare lists, by id, the RPCs in which theirs differs from the registered module.
// It ignores those that theirs has retired. The error is a [*Refusal].
func (r *Registry) Compare(theirs Module) ([]Mismatch, error) {
	defs, _ := theirs.definitions()
	byID := map[int32]*Definition{}
	fingerprints := map[int32]string{}
	for _, def := range defs {
		if found := def.validate(); len(found) > 0 {
			return nil, refuse(found[0].code, "%s.%s: %s %s", truncate(def.Module), truncate(def.Name), found[0].field, found[0].fault)
		}
		if byID[def.ID] != nil {
			return nil, refuse(InvalidArgument, "%s: id %d is presented twice", truncate(def.Module), def.ID)
		}
		byID[def.ID] = def
		if !def.Retired {
			fingerprints[def.ID] = def.Fingerprint()
		}
	}
	mismatches := r.CompareFingerprints(theirs.Name, fingerprints)
	for i := range mismatches {
		mismatch := &mismatches[i]
		switch mismatch.Reason {
		case RPCDiffers:
			mismatch.Fields, mismatch.Detail = byID[mismatch.ID].differences(r.Definition(mismatch.ID))
		case RPCUnregistered:
			mismatch.Name = byID[mismatch.ID].Name
		default:
		}
	}
	return mismatches, nil
}

// CompareFingerprints is [Registry.Compare] for a caller who has only the
// [Definition.Fingerprint] of each id.
func (r *Registry) CompareFingerprints(module string, theirs map[int32]string) (mismatches []Mismatch) {
	if _, registered := r.modules.Get(module); !registered {
		return []Mismatch{{Reason: UnknownModule, Module: module}}
	}
	for _, def := range r.definitionsOf(module) {
		mismatch := Mismatch{Module: module, Name: def.Name, ID: def.ID}
		fingerprint, presented := theirs[def.ID]
		switch {
		case presented && def.Retired:
			mismatch.Reason = RPCRetired
		case presented && fingerprint != def.Fingerprint():
			mismatch.Reason = RPCDiffers
		case !presented && !def.Retired:
			mismatch.Reason = RPCMissing
		default:
			continue
		}
		mismatches = append(mismatches, mismatch)
	}
	for id := range theirs {
		if def := r.Definition(id); def == nil {
			mismatches = append(mismatches, Mismatch{Reason: RPCUnregistered, Module: module, ID: id})
		} else if def.Module != module {
			mismatches = append(mismatches, Mismatch{Reason: RPCUnregistered, Module: module, ID: id, Detail: "that id is " + def.FullName()})
		}
	}
	slices.SortFunc(mismatches, func(a, b Mismatch) int { return cmp.Compare(a.ID, b.ID) })
	return mismatches
}

package registry

import "fmt"

// Manifest declares modules. It applies whole or not at all, and never removes
// anything.
type Manifest struct {
	Modules []Module `json:"modules"`
}

// Module is a mod or addon and the RPC ids that it owns.
type Module struct {
	Name string `json:"name"`
	// Range is nil for a module that has none, or that declared it earlier.
	Range *Range `json:"range,omitempty"`
	// ReservedIDs are further ids, of any value, that no other module may take.
	ReservedIDs []int32      `json:"reserved_ids,omitempty"`
	RPCs        []Definition `json:"rpcs,omitempty"`
}

// Range is a span of ids that includes both ends.
type Range struct {
	Min int32 `json:"min"`
	Max int32 `json:"max"`
}

func (r Range) String() string {
	return fmt.Sprintf("%d-%d", r.Min, r.Max)
}

func (r Range) contains(id int32) bool {
	return r.Min <= id && id <= r.Max
}

func (r Range) problems() problems {
	var found problems
	if r.Min <= 0 {
		found.add(InvalidArgument, "min", "must be positive, not %d", r.Min)
	}
	switch {
	case r.Max <= 0:
		found.add(InvalidArgument, "max", "must be positive, not %d", r.Max)
	case r.Max < r.Min:
		found.add(InvalidArgument, "max", "is %d, below min %d", r.Max, r.Min)
	}
	return found
}

// ragModules own 100 ids each from ragFirstID on, as RaG Core publishes them.
var ragModules = []string{
	"RaG_Core", "RaG_Immersive_Vehicles", "RaG_Wheel_Of_Fortune",
	"RaG_Hunting_Cabin", "RaG_Baseitems", "RaG_BaseBuilding",
	"RaG_Dragon", "RaG_Thunderstruck", "RaG_Viking_Pack",
}

const ragFirstID, ragRangeSize = 18069000, 100

func ragManifest() Manifest {
	var manifest Manifest
	first := int32(ragFirstID)
	for _, name := range ragModules {
		manifest.Modules = append(manifest.Modules, Module{Name: name, Range: &Range{first, first + ragRangeSize - 1}})
		first += ragRangeSize
	}
	return manifest
}

package registry

import (
	"hash/crc32"
	"math"
)

// The default search for free ids starts at a round number, far above the ids of game
// engines and of most hand-picked ranges. The Raft log stores requests and not their
// results, so the search must never change, or a replay would give other ranges.
const (
	firstStart = 100_000_000
	startStep  = 1000
	startCount = 1_900_000
)

// FreeRange finds size ids that no module has, at or above from. If from is 0 the
// search starts at an id derived from the module's name, so that mods which get their
// ranges from different registries rarely collide.
func (r *Registry) FreeRange(module string, size, from int32) (Range, error) {
	if err := validateRangeRequest(size, from); err != nil {
		return Range{}, err
	}
	if from == 0 {
		start := firstStart + startStep*int64(crc32.ChecksumIEEE([]byte(module))%startCount)
		if span, found := r.firstGap(start, size); found {
			return span, nil
		}
		from = 1
	}
	span, found := r.firstGap(int64(from), size)
	if !found {
		return span, refuse(RangeOverlap, "no range of size %d is free from id %d on", size, from)
	}
	return span, nil
}

func validateRangeRequest(size, from int32) error {
	switch {
	case size <= 0:
		return refuse(InvalidArgument, "size must be positive, not %d", size)
	case from < 0:
		return refuse(InvalidArgument, "from must not be negative, and is %d", from)
	default:
		return nil
	}
}

// firstGap returns the lowest free range of that size, at or above start.
func (r *Registry) firstGap(start int64, size int32) (_ Range, found bool) {
	for start+int64(size)-1 <= math.MaxInt32 {
		span := Range{int32(start), int32(start + int64(size) - 1)} //nolint:gosec // the loop's condition checks both
		var lastTaken int32
		if around := r.overlapping(span, 1); len(around) > 0 {
			lastTaken = around[0].Max
		}
		r.reserved.Descend(span.Max, func(id int32, _ string) bool {
			lastTaken = max(lastTaken, id)
			return false
		})
		if lastTaken < span.Min {
			return span, true
		}
		start = int64(lastTaken) + 1
	}
	return Range{}, false
}

// Allocate gives a module the range that [Registry.FreeRange] finds. A module whose
// range is large enough keeps it, so a request can be repeated.
func (r *Registry) Allocate(module string, size, from int32) (*Registry, []Change, error) {
	if err := validateRangeRequest(size, from); err != nil {
		return nil, nil, err
	}
	state, _ := r.modules.Get(module)
	switch {
	case state.span != nil && state.span.Max-state.span.Min >= size-1:
		return r, nil, nil
	case state.span != nil:
		return nil, nil, refuse(RangeExists, "%s: cannot have %d ids: it already owns %s; a higher version may let that grow", module, size, state.span)
	case state.version > 0:
		return nil, nil, refuse(VersionConflict, "%s: has version %d, so only a higher version can give it a range", module, state.version)
	}
	span, err := r.FreeRange(module, size, from)
	if err != nil {
		return nil, nil, err
	}
	return r.Apply(Manifest{Modules: []Module{{Name: module, Range: &span}}}, ApplyOptions{})
}

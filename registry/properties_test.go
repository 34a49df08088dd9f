package registry_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"reflect"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/shardwarden/shardwarden/registry"
)

// Every run tries the same cases, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// Names and ids are few, so that modules often collide.
var anyModule = rapid.Custom(func(t *rapid.T) registry.Module {
	module := registry.Module{Name: rapid.SampledFrom([]string{"A", "B", "C", "D", "a"}).Draw(t, "name")}
	first := 10*int32(module.Name[0]%8) + rapid.SampledFrom([]int32{0, 0, 0, 0, 0, -1, -10, 5}).Draw(t, "shift")
	if rapid.Bool().Draw(t, "ranged") {
		module.Range = &registry.Range{Min: first, Max: first + 9}
	}
	if rapid.IntRange(0, 3).Draw(t, "reserving") == 3 {
		module.ReservedIDs = []int32{rapid.Int32Range(-5, 60).Draw(t, "reserved")}
	}
	module.Version = rapid.SampledFrom([]int32{0, 0, 0, 0, 1, 2, 3, 4}).Draw(t, "version")
	if module.Range != nil && module.Version > 2 {
		module.Range.Max += 3
	}
	if rapid.IntRange(0, 7).Draw(t, "retiring") == 7 {
		module.Retire = []string{"R0"}
	}
	for range rapid.IntRange(0, 2).Draw(t, "rpcs") {
		n := rapid.Int32Range(0, 10).Draw(t, "n")
		module.RPCs = append(module.RPCs, registry.Definition{
			Name: fmt.Sprint("R", n%8), ID: first + n, Direction: registry.ClientToServer, MinIntervalMS: rapid.Int64Range(0, 2).Draw(t, "interval"),
		})
	}
	if len(module.RPCs) > 0 && rapid.IntRange(0, 3).Draw(t, "renaming") == 3 {
		def := &module.RPCs[0]
		def.Name, def.RenamedFrom = "New", def.Name
	}
	return module
})

// content is a deep copy of all that a view shows.
type content struct {
	Manifest    registry.Manifest
	Revision    uint64
	Fingerprint string
}

func contentOf(view *registry.Registry) content {
	return content{view.Manifest(), view.Revision(), view.Fingerprint()}
}

// grow applies random manifests, with now and then a rollback or a purge. It shows each
// step to observe, and returns the last view. next is nil after a refusal.
func grow(t *rapid.T, observe func(before content, view, next *registry.Registry)) *registry.Registry {
	view := registry.New()
	past := []*registry.Registry{view}
	for range 30 {
		before, modules := contentOf(view), rapid.SliceOfN(anyModule, 1, 2).Draw(t, "modules")
		var next *registry.Registry
		switch rapid.IntRange(0, 15).Draw(t, "kind") {
		case 7, 8:
			earlier, _ := rapid.SampledFrom(past).Draw(t, "past").Module(modules[0].Name)
			next, _, _ = view.RollBack(earlier)
		case 9:
			next, _, _ = view.Purge(modules[0].Name)
		default:
			next, _, _ = view.Apply(manifestOf(modules...), registry.ApplyOptions{Replace: rapid.Bool().Draw(t, "replace")})
		}
		observe(before, view, next)
		if next != nil {
			view = next
			past = append(past, next)
		}
	}
	return view
}

func TestEveryIDHasOneOwner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		owners := map[int32]string{}
		own := func(id int32, module string) {
			if other, taken := owners[id]; taken && other != module {
				t.Fatalf("id %d belongs to %s and %s", id, other, module)
			}
			owners[id] = module
		}
		for _, module := range grow(t, func(content, *registry.Registry, *registry.Registry) {}).Manifest().Modules {
			if span := module.Range; span != nil {
				for id := span.Min; id <= span.Max; id++ {
					own(id, module.Name)
				}
			}
			for _, id := range module.ReservedIDs {
				own(id, module.Name)
			}
			names := map[string]bool{}
			for _, def := range module.RPCs {
				if names[def.Name] || owners[def.ID] != module.Name {
					t.Fatalf("%+v repeats a name, or has an id that is not its module's", def)
				}
				names[def.Name] = true
			}
		}
	})
}

func TestNeitherRefusalNorSuccessChangesOlderViews(t *testing.T) {
	refused, applied := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		first := map[*registry.Registry]content{}
		grow(t, func(before content, view, next *registry.Registry) {
			if _, seen := first[view]; !seen {
				first[view] = before
			}
			if next == nil {
				refused++
			} else if next.Revision() > view.Revision() {
				applied++
			}
		})
		for view, want := range first {
			if got := contentOf(view); !reflect.DeepEqual(got, want) {
				t.Fatalf("a view went from %+v to %+v", want, got)
			}
		}
	})
	if refused == 0 || applied == 0 {
		t.Errorf("the cases are one-sided: %d refused, %d applied", refused, applied)
	}
}

func TestRevisionAndFingerprintMoveWithContent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		grow(t, func(before content, _, next *registry.Registry) {
			if next == nil {
				return
			}
			after, want := contentOf(next), before.Revision
			changed := !reflect.DeepEqual(before.Manifest, after.Manifest)
			if changed {
				want++
			}
			if after.Revision != want || changed != (after.Fingerprint != before.Fingerprint) {
				t.Fatalf("from %+v to %+v", before, after)
			}
		})
	})
}

func TestFingerprintIgnoresOrderAndHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		grown := grow(t, func(content, *registry.Registry, *registry.Registry) {})
		var items []registry.Module
		for _, module := range grown.Manifest().Modules {
			if module.Version+module.RolledBackFrom > 0 { // which comes in one piece
				module.RPCs = rapid.Permutation(module.RPCs).Draw(t, "rpcs")
				items = append(items, module)
				continue
			}
			items = append(items, registry.Module{Name: module.Name, Range: module.Range})
			for _, id := range module.ReservedIDs {
				items = append(items, registry.Module{Name: module.Name, ReservedIDs: []int32{id}})
			}
			for _, def := range module.RPCs {
				items = append(items, registry.Module{Name: module.Name, Range: module.Range, ReservedIDs: module.ReservedIDs, RPCs: []registry.Definition{def}})
			}
		}
		rebuilt, err := registry.Load(manifestOf(rapid.Permutation(items).Draw(t, "order")...), grown.Revision())
		if err != nil || !reflect.DeepEqual(contentOf(rebuilt), contentOf(grown)) {
			t.Fatalf("%+v was rebuilt differently (error: %v)", contentOf(grown), err)
		}
	})
}

// Snapshots and backups hold a fingerprint, and do not open if it comes out
// differently. This value must never change.
func TestFingerprintIsPinned(t *testing.T) {
	view := mustApply(t, registry.New(), registry.Module{
		Name: "Mod <&> \"é\" \b\u2028", Range: &registry.Range{Min: 1, Max: 9}, ReservedIDs: []int32{-1, 0},
		RPCs: []registry.Definition{
			{Name: "Plain", ID: 1, Direction: "SERVER_TO_CLIENT", MaxDistance: math.Copysign(0, -1)},
			{
				Name: "Strict", ID: 2, Direction: registry.ClientToServer, TargetType: "Crate", MinIntervalMS: 500, MaxDistance: 1e-7,
				RequireAuthenticatedSender: true, RequireAliveSender: true, RequireTargetOwnership: true, SurvivesDisconnect: true,
			},
		},
	})
	if got, want := view.Fingerprint(), "64475a4367d42633cb809834abd54f70"; got != want {
		t.Errorf("the fingerprint is %s, want %s", got, want)
	}
}

// A node tries manifests against a view while Raft applies others to it.
func TestOneViewServesManyGoroutines(t *testing.T) {
	shared := registry.New()
	want := contentOf(shared)
	var group sync.WaitGroup
	for n := range int32(8) {
		group.Go(func() {
			def := registry.Definition{Name: "A", ID: 18069000 + n, Direction: registry.ClientToServer}
			next, _, err := shared.Apply(manifestOf(registry.Module{Name: "RaG_Core", RPCs: []registry.Definition{def}}), registry.ApplyOptions{})
			if err != nil || next.Len() != 1 || shared.Definition(def.ID) != nil || !reflect.DeepEqual(contentOf(shared), want) {
				t.Errorf("writer %d met another's write (error: %v)", n, err)
			}
		})
	}
	group.Wait()
}

func TestRegistrySharesNoMemoryWithItsCaller(t *testing.T) {
	module := registry.Module{Name: "M", Range: &registry.Range{Min: 1, Max: 9}, RPCs: []registry.Definition{{Name: "A", ID: 1, Direction: registry.ClientToServer}}}
	view := mustApply(t, registry.New(), module)
	for _, shared := range []registry.Module{module, view.Manifest().Modules[0]} {
		shared.Range.Max, shared.RPCs[0].Name = 5, "B"
	}
	if got := view.Manifest().Modules[0]; got.Range.Max != 9 || got.RPCs[0].Name != "A" {
		t.Errorf("the registry now holds %+v", got)
	}
}

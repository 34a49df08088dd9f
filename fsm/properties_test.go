package fsm

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"

	"github.com/shardwarden/shardwarden/registry"
)

// Names and ids are few, so that commands often conflict and replace.
var anyModule = rapid.Custom(func(t *rapid.T) registry.Module {
	n := rapid.Int32Range(1, 4).Draw(t, "module")
	module := registry.Module{Name: fmt.Sprint("<é>", n)}
	if rapid.IntRange(0, 3).Draw(t, "bare") < 3 {
		module.Range = &registry.Range{Min: 10 * n, Max: 10*n + 9}
	}
	module.ReservedIDs = rapid.SliceOfN(rapid.Int32Range(-9, 11), 0, 1).Draw(t, "reserved")
	for _, id := range rapid.SliceOfNDistinct(rapid.Int32Range(0, 3), 0, 2, rapid.ID).Draw(t, "ids") {
		module.RPCs = append(module.RPCs, registry.Definition{
			Name: fmt.Sprint("R", id), ID: 10*n + id, Direction: "CLIENT_TO_SERVER",
			MaxDistance: rapid.SampledFrom([]float64{0, 0.1, 1e300}).Draw(t, "distance"),
			Authority:   rapid.SampledFrom([]registry.Authority{"", "", "", "Holder", "cluster"}).Draw(t, "authority"),
		})
	}
	module.Version = rapid.SampledFrom([]int32{0, 0, 1, 2, 3}).Draw(t, "version")
	if module.Version > 1 && len(module.RPCs) > 0 {
		module.RPCs[0].Name, module.RPCs[0].RenamedFrom = "New"+module.RPCs[0].Name, module.RPCs[0].Name
	}
	return module
})

func anyCommand(t *rapid.T, past []*State) Command {
	id := rapid.SampledFrom([]string{"n1", "n2", "n3"}).Draw(t, "member")
	switch rapid.IntRange(0, 16).Draw(t, "kind") {
	case 5:
		return Command{Restore: backupWithHistory(t, rapid.SampledFrom(past).Draw(t, "past"))}
	case 6:
		return Command{Restore: []byte("not a backup")}
	case 7, 8:
		return Command{PutMember: &Member{ID: id, Instance: fmt.Sprint(len(past))}}
	case 9:
		return Command{RemoveMember: id}
	case 10, 11, 12:
		return Command{RollBack: &RollBack{Module: anyModule.Draw(t, "module").Name, Version: rapid.Int32Range(0, 2).Draw(t, "to")}}
	case 13:
		return Command{Purge: anyModule.Draw(t, "module").Name}
	case 15:
		return Command{RaiseFormat: localStaysFormat}
	case 14:
		return Command{Allocate: &Allocate{Module: anyModule.Draw(t, "module").Name, Size: 10, From: 1}}
	default:
		command := declare(rapid.SliceOfNDistinct(anyModule, 1, 3, func(m registry.Module) string { return m.Name }).Draw(t, "modules")...)
		command.Apply.Replace = rapid.Bool().Draw(t, "replace")
		return command
	}
}

// One replica applies the whole log. The other now and then starts again from a
// snapshot of itself.
func TestReplicasAndRestoredSnapshotsAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restarting := newFSM(t), newFSM(t)
		past, pastContent := []*State{steady.State()}, []content{contentOf(steady.State())}
		for range 10 {
			command := anyCommand(t, past)
			if got, want := run(t, restarting, command), run(t, steady, command); !reflect.DeepEqual(got, want) {
				t.Fatalf("results differ: %+v and %+v", got, want)
			}
			index := steady.State().Index + 1
			switch rapid.IntRange(0, 9).Draw(t, "then") {
			case 4:
				restarting = restored(t, snapshotOf(t, restarting))
			case 5:
				steady.StoreConfiguration(index, raft.Configuration{})
				restarting.StoreConfiguration(index, raft.Configuration{})
			}
			wantSame(t, restarting.State(), steady.State())
			past = append(past, steady.State())
			pastContent = append(pastContent, contentOf(steady.State()))
		}
		for i, state := range past {
			if !reflect.DeepEqual(contentOf(state), pastContent[i]) {
				t.Fatalf("state %d changed after it was published", i)
			}
		}
	})
}

func TestChangesSinceMergeToTheCurrentContent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFSM(t)
		past, lastRestore := []*State{f.State()}, 0
		for range 12 {
			command := anyCommand(t, past)
			result := run(t, f, command)
			if result.Refusal == nil && (command.Restore != nil || command.Purge != "") {
				lastRestore = len(past)
			}
			past = append(past, f.State())
		}
		for i, old := range past {
			changes, ok := f.State().ChangesSince(old.Registry.Fingerprint())
			if !ok && i >= lastRestore {
				t.Fatalf("no changes since state %d, which no restore or purge followed", i)
			}
			got, want := merge(old.Registry.Manifest(), changes), merge(f.State().Registry.Manifest())
			if ok && !reflect.DeepEqual(got, want) {
				t.Fatalf("state %d merged to %+v, want %+v", i, got, want)
			}
		}
	})
}

// merge does what a watcher does: each item takes the place of the one with its key.
func merge(manifests ...registry.Manifest) map[string]any {
	items := map[string]any{}
	for _, manifest := range manifests {
		for _, module := range manifest.Modules {
			items["version "+module.Name] = [2]int32{module.Version, module.RolledBackFrom}
			if module.Range != nil {
				items["range "+module.Name] = *module.Range
			}
			for _, id := range module.ReservedIDs {
				items[fmt.Sprint("reserved ", id)] = module.Name
			}
			for _, def := range module.RPCs {
				items[fmt.Sprint("rpc ", def.ID)] = def
			}
		}
	}
	return items
}

func TestEveryEditLeadsBackToWhatTheModuleWas(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFSM(t)
		past, byRevision := []*State{f.State()}, map[uint64]*registry.Registry{}
		for range 16 {
			run(t, f, anyCommand(t, past))
			past = append(past, f.State())
			byRevision[f.State().Registry.Revision()] = f.State().Registry
		}
		for module := range f.State().Registry.Summaries("") {
			for edit := range f.State().Edits(module.Name) {
				want, _ := byRevision[edit.Revision].Module(module.Name)
				got, _ := f.State().ModuleAsOf(module.Name, func(e Edit) bool { return e.Revision == edit.Revision })
				next, _, err := f.State().Try(&Command{RollBack: &RollBack{Module: module.Name, Revision: edit.Revision}})
				must(t, err)
				after, _ := next.Summary(module.Name)
				if !reflect.DeepEqual(got.RPCs, want.RPCs) || after.Version != want.Version || after.Fingerprint != edit.Fingerprint || after.RPCs != module.RPCs {
					t.Fatalf("%+v was %+v, but is remembered as %+v and rolls back to %+v", edit, want, got, after)
				}
			}
		}
	})
}

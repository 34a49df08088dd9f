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
		})
	}
	return module
})

func anyCommand(t *rapid.T, past []*State) Command {
	id := rapid.SampledFrom([]string{"n1", "n2", "n3"}).Draw(t, "member")
	switch rapid.IntRange(0, 11).Draw(t, "kind") {
	case 5:
		return Command{Restore: backupOf(t, rapid.SampledFrom(past).Draw(t, "past").Registry)}
	case 6:
		return Command{Restore: []byte("not a backup")}
	case 7, 8:
		return Command{PutMember: &Member{ID: id, Instance: fmt.Sprint(len(past))}}
	case 9:
		return Command{RemoveMember: id}
	default:
		command := declare(rapid.SliceOfN(anyModule, 1, 3).Draw(t, "modules")...)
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
			switch index := steady.State().Index + 1; rapid.IntRange(0, 9).Draw(t, "then") {
			case 4:
				restarting = restored(t, snapshotOf(t, restarting))
			case 5:
				steady.StoreConfiguration(index, raft.Configuration{})
				restarting.StoreConfiguration(index, raft.Configuration{})
			}
			wantSame(t, restarting.State(), steady.State())
			past, pastContent = append(past, steady.State()), append(pastContent, contentOf(steady.State()))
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
			if result := run(t, f, command); result.Refusal == nil && command.Restore != nil {
				lastRestore = len(past)
			}
			past = append(past, f.State())
		}
		for i, old := range past {
			changes, ok := f.State().ChangesSince(old.Registry.Fingerprint())
			if !ok && i >= lastRestore {
				t.Fatalf("no changes since state %d, which no restore followed", i)
			}
			merged := old.Registry
			for _, module := range changes.Modules {
				var err error
				merged, _, err = merged.Apply(registry.Manifest{Modules: []registry.Module{module}}, registry.ApplyOptions{Replace: true})
				must(t, err)
			}
			if want := f.State().Registry.Manifest(); ok && !reflect.DeepEqual(merged.Manifest(), want) {
				t.Fatalf("state %d merged to %+v, want %+v", i, merged.Manifest(), want)
			}
		}
	})
}

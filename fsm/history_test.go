package fsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/registry"
)

var updatesLog = []string{
	"updates/1-allocate.command", "updates/2-version-1.command", "updates/3-version-2.command",
	"updates/4-roll-back.command", "updates/5-purge.command",
}

func describeEdits(s *State, module string) (lines []string) {
	for edit, changes := range s.Edits(module) {
		lines = append(lines, fmt.Sprintf("%d %s %s, version %d: %v", edit.Revision, edit.By, edit.Action, edit.Version, changes))
	}
	return lines
}

func TestUpdatesOfFormat1StillOpen(t *testing.T) {
	replayed := newFSM(t)
	for _, name := range updatesLog {
		if result := applyRaw(replayed, fixture(t, name)).(Result); result.Refusal != nil {
			t.Fatalf("%s: %v", name, result.Refusal)
		}
	}
	wantSame(t, restored(t, fixture(t, "updates/state.snapshot")).State(), replayed.State())

	fromBackup := newFSM(t)
	run(t, fromBackup, Command{Restore: fixture(t, "updates/registry.backup")})
	want := []string{
		`4 ops roll_back, version 1: [updated version 2 -> 1 (rolled back from 2) of MyMod retired MyMod.Trade, id 7 ` +
			`renamed MyMod.Use (name "Interact" -> "Use", min_interval_ms 900 -> 500) updated MyMod.Wave (retired true -> false)]`,
		`3 ops apply, version 2: [updated version 1 -> 2 of MyMod updated range 1479177000-1479177099 -> 1479177000-1479177199 of MyMod ` +
			`reserved id 7 for MyMod renamed MyMod.Interact (name "Use" -> "Interact", min_interval_ms 500 -> 900) ` +
			`retired MyMod.Wave, id 1479177002 created MyMod.Trade, id 7]`,
		`2 ops apply, version 1: [created version 1 of MyMod created MyMod.Use, id 1479177001 created MyMod.Wave, id 1479177002]`,
		`1 ops allocate, version 0: [created range 1479177000-1479177099 of MyMod]`,
	}
	for _, f := range []*FSM{replayed, fromBackup} {
		if got := describeEdits(f.State(), "MyMod"); !slices.Equal(got, want) {
			t.Errorf("the history is:\n%s", strings.Join(got, "\n"))
		}
	}
	var actions []string
	for _, entry := range replayed.State().Audit() {
		actions = append(actions, entry.Action)
	}
	if want := []string{"registry.allocate", "registry.apply", "registry.apply", "module.roll_back", "module.purge"}; !slices.Equal(actions, want) {
		t.Errorf("the audit trail has %v", actions)
	}
}

func TestAHistoryThatDoesNotMatchTheRegistryIsRefused(t *testing.T) {
	body := bodyOf(t, fixture(t, "updates/registry.backup"))
	for want, edit := range map[string][2]string{
		"an empty entry":           {`"edits":[`, `"edits":[null,`},
		"which the registry lacks": {`"history":[{"module":"MyMod"`, `"history":[{"module":"Other"`},
		"no node would write":      {`"by":"ops"`, `"by":"` + strings.Repeat("x", 2000) + `"`},
		"not a valid one":          {`"replaced":[{"name":"Use"`, `"replaced":[{"name":""`},
		"none of its RPCs":         {`"created":[7]`, `"created":[8]`},
	} {
		if _, err := ReadBackup(rawFile(t, "backup", 1, strings.Replace(body, edit[0], edit[1], 1))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func version(module string, n int32) Command {
	return declare(registry.Module{Name: module, Version: n})
}

func TestARollbackFindsItsTarget(t *testing.T) {
	f := newFSM(t)
	for _, n := range []int32{1, 2, 5} {
		run(t, f, version("RaG_Core", n))
	}
	for _, step := range []struct {
		to   RollBack
		want string
	}{
		{RollBack{Version: 3}, "the history of RaG_Core has no version 3"},
		{RollBack{Revision: 9}, "the history of RaG_Core has no edit at revision 9"},
		{RollBack{}, "version 2, from 5, at revision 4"},
		{RollBack{}, "version 1, from 5, at revision 5"},
		{RollBack{Version: 1}, "version 1, from 5, at revision 5"},
		{RollBack{}, "version 0, from 5, at revision 6"}, // as it was built in
		{RollBack{Revision: 3}, "version 5, from 0, at revision 7"},
	} {
		step.to.Module = "RaG_Core"
		result := run(t, f, Command{RollBack: &step.to})
		got := fmt.Sprintf("version %d, from %d, at revision %d", result.Module.Version, result.Module.RolledBackFrom, result.Revision)
		if result.Refusal != nil {
			got = result.Refusal.Error()
		}
		if got != step.want {
			t.Errorf("%+v: got %q, want %q", step.to, got, step.want)
		}
	}
}

func TestARollbackRetiresEveryRPCOnlyIfToldTo(t *testing.T) {
	f := newFSM(t)
	run(t, f, Command{Allocate: &Allocate{Module: "Mod", Size: 9, From: 1}})
	run(t, f, declare(registry.Module{Name: "Mod", Version: 1, RPCs: []registry.Definition{{Name: "A", ID: 1, Direction: registry.ServerToClient}}}))
	if result := run(t, f, Command{RollBack: &RollBack{Module: "Mod"}}); result.Refusal == nil || !strings.Contains(result.Refusal.Error(), "would retire them all") {
		t.Errorf("without a target: %+v", result)
	}
	if result := run(t, f, Command{RollBack: &RollBack{Module: "Mod", Revision: 1}}); result.Module.Retired != 1 {
		t.Errorf("to revision 1: %+v", result)
	}
}

func TestTheBusiestModuleLosesItsHistoryFirst(t *testing.T) {
	f := newFSM(t)
	run(t, f, version("Quiet", 1))
	run(t, f, version("Quiet", 2))
	for n := range int32(editsPerModule + 5) {
		run(t, f, version("Busy", n+1))
	}
	if kept := f.State().Chronicle.edits("Busy"); len(kept) != editsPerModule || kept[0].Version != 6 {
		t.Errorf("%d edits are kept, from version %d on", len(kept), kept[0].Version)
	}

	heavy := func(ids int) *storedEdit { return &storedEdit{Created: make([]int32, ids)} }
	overfull := f.State().Chronicle.clone()
	overfull.put("Huge", []*storedEdit{heavy(maxHistoryWeight / 2), heavy(maxHistoryWeight / 2), heavy(maxHistoryWeight / 2)})
	trimmed := overfull.trim()
	if kept := trimmed.edits("Huge"); len(kept) != 2 || !kept[0].Abridged || kept[1].Abridged || trimmed.weight > maxHistoryWeight {
		t.Errorf("%d edits are kept, at a weight of %d", len(kept), trimmed.weight)
	}
	if quiet := trimmed.edits("Quiet"); len(quiet) != 2 || quiet[0].Abridged || len(trimmed.edits("Busy")) != editsPerModule {
		t.Errorf("another module lost history: %+v", quiet)
	}
}

// BenchmarkRegistration ships a version of a small module, and registers one RPC in a
// module that holds all the other definitions.
func BenchmarkRegistration(b *testing.B) {
	rpc := func(id int32) registry.Definition {
		return registry.Definition{Name: fmt.Sprint("R", id), ID: id, Direction: registry.ClientToServer}
	}
	for _, others := range []int32{1000, 100_000} {
		large := registry.Module{Name: "Crowd", Range: &registry.Range{Min: 100, Max: 1e6}}
		for n := range others {
			large.RPCs = append(large.RPCs, rpc(101+n))
		}
		f := newFSM(b)
		run(b, f, declare(large, registry.Module{Name: "Mod", Version: 1, Range: &registry.Range{Min: 1, Max: 9}, RPCs: []registry.Definition{rpc(1), rpc(2)}}))
		for name, command := range map[string]Command{
			"version": declare(registry.Module{Name: "Mod", Version: 2, RPCs: []registry.Definition{rpc(1), rpc(3)}}),
			"rpc":     declare(registry.Module{Name: "Crowd", RPCs: []registry.Definition{rpc(100)}}),
		} {
			b.Run(fmt.Sprint(name, "/", others), func(b *testing.B) {
				for b.Loop() {
					next := *f.State()
					if changes, err := next.run(&command); len(changes) == 0 {
						b.Fatal("nothing changed: ", err)
					}
				}
			})
		}
	}
}

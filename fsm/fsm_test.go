package fsm

import (
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/shardwarden/shardwarden/registry"
)

func TestUnreadableCommandHalts(t *testing.T) {
	valid := rawCommand(1, `{"remove_member":"n1"}`)
	for want, data := range map[string][]byte{
		"newer version":         rawCommand(newestFormat+1, `{"remove_member":"n1"}`),
		"no format 0":           rawCommand(0, `{"remove_member":"n1"}`),
		`"put_token"`:           rawCommand(1, `{"put_token":{}}`),
		`"quota"`:               rawCommand(1, `{"apply":{"manifest":{"modules":[{"rpcs":[{"quota":3}]}]}}}`),
		"one change, not 0":     rawCommand(1, `{}`),
		"one change, not 2":     rawCommand(1, `{"remove_member":"n1","put_member":{}}`),
		"after top-level value": rawCommand(1, `{"remove_member":"n1"}{}`),
		"checksum":              valid[:len(valid)-1],
		"checksum is wrong":     nil,
	} {
		t.Run(want, func(t *testing.T) {
			var halts []error
			f := New(func(err error) { halts = append(halts, err) })
			run(t, f, reserve(1))
			before := f.State()

			first, later := applyRaw(f, data), applyRaw(f, valid)
			f.StoreConfiguration(9, raft.Configuration{})
			_, snapshotErr := f.Snapshot()

			if len(halts) != 1 || !strings.HasPrefix(halts[0].Error(), "log entry 2: ") || !strings.Contains(halts[0].Error(), want) {
				t.Fatalf("halted with %v", halts)
			}
			if errors.Is(halts[0], ErrNewerFormat) != (want == "newer version") {
				t.Errorf("wrong about the format: %v", halts[0])
			}
			if first != any(halts[0]) || later != any(halts[0]) || snapshotErr == nil || f.State() != before {
				t.Errorf("went on: %v, then %v, then snapshot error %v", first, later, snapshotErr)
			}
		})
	}
}

func TestCommandThatWouldHaltCannotBeEncoded(t *testing.T) {
	for _, command := range []Command{{}, {Restore: []byte{}}, {RemoveMember: "n1", PutMember: &Member{}}} {
		if data, err := command.Encode(); err == nil {
			t.Errorf("encoded %q", data)
		}
	}
}

func TestRefusalChangesOnlyIndexAndHash(t *testing.T) {
	f := newFSM(t)
	for code, command := range map[registry.Code]Command{
		registry.IDTaken:         reserve(1, 18069000),
		registry.InvalidArgument: {Restore: []byte("not a backup")},
	} {
		before := f.State()
		result := run(t, f, command)
		if result.Refusal == nil || result.Refusal.Conflicts[0].Code != code || len(result.Changes) > 0 {
			t.Errorf("got %+v, want %s", result, code)
		}
		if after := f.State(); after.Registry != before.Registry || after.Index != before.Index+1 || after.Hash == before.Hash {
			t.Errorf("went from %+v to %+v", before, after)
		}
	}
}

func TestHashDependsOnTheOrderOfCommands(t *testing.T) {
	a, b := newFSM(t), newFSM(t)
	for i := range 3 {
		run(t, a, reserve([]int32{1, 2, 3}[i]))
		run(t, b, reserve([]int32{2, 1, 3}[i]))
	}
	if a.State().Hash == b.State().Hash || a.State().Registry.Fingerprint() != b.State().Registry.Fingerprint() {
		t.Errorf("want one fingerprint and two hashes: %+v and %+v", contentOf(a.State()), contentOf(b.State()))
	}
}

func TestMembersAreSortedAndReplacedByID(t *testing.T) {
	f := newFSM(t)
	for _, member := range []Member{{ID: "c"}, {ID: "a"}, {ID: "b"}, {ID: "a", Instance: "wiped"}} {
		run(t, f, Command{PutMember: &member})
	}
	run(t, f, Command{RemoveMember: "b"})
	if want := []Member{{ID: "a", Instance: "wiped"}, {ID: "c"}}; !reflect.DeepEqual(f.State().Members, want) {
		t.Errorf("got %+v, want %+v", f.State().Members, want)
	}
	if member, found := f.State().Member("b"); found {
		t.Errorf("found %+v", member)
	}
}

func TestEveryStepSupersedesTheState(t *testing.T) {
	f := newFSM(t)
	superseded := func(s *State) bool {
		select {
		case <-s.Superseded():
			return true
		default:
			return false
		}
	}
	for name, step := range map[string]func(){
		"command":       func() { run(t, f, reserve(1)) },
		"configuration": func() { f.StoreConfiguration(7, raft.Configuration{}) },
		"snapshot":      func() { must(t, load(f, snapshotOf(t, f))) },
	} {
		before := f.State()
		step()
		if !superseded(before) || superseded(f.State()) {
			t.Errorf("after a %s, superseded is %v for the old state and %v for the new", name, superseded(before), superseded(f.State()))
		}
	}
}

func TestSnapshotIsUnaffectedByConcurrentCommands(t *testing.T) {
	f := newFSM(t)
	for id := range int32(200) {
		run(t, f, reserve(id))
	}
	want := f.State()
	taken, err := f.Snapshot()
	must(t, err)

	var applying sync.WaitGroup
	applying.Go(func() {
		for id := range int32(200) {
			run(t, f, reserve(-id))
			run(t, f, Command{PutMember: &Member{ID: "n1"}})
		}
	})
	beside := persist(t, taken)
	applying.Wait()
	wantSame(t, restored(t, beside).State(), want)
	wantSame(t, restored(t, persist(t, taken)).State(), want)
}

func TestRestoreReplacesContentButNotRevisionOrMembers(t *testing.T) {
	f := newFSM(t)
	run(t, f, reserve(1))
	old := f.State().Registry
	run(t, f, reserve(2))
	run(t, f, Command{PutMember: &Member{ID: "n1"}})
	lost := f.State().Registry.Fingerprint()

	result := run(t, f, Command{Restore: backupOf(t, old)})
	if state := f.State(); result.Revision != 3 || state.Registry.Fingerprint() != old.Fingerprint() || len(state.Members) != 1 {
		t.Errorf("got %+v and %+v", result, contentOf(state))
	}
	if _, ok := f.State().ChangesSince(lost); ok {
		t.Error("a watcher would keep what the restore removed")
	}
	if result := run(t, newFSM(t), Command{Restore: backupOf(t, f.State().Registry)}); result.Revision != 4 {
		t.Errorf("a new cluster is at revision %d after a backup of revision 3", result.Revision)
	}
}

func TestWatchBacklogIsBounded(t *testing.T) {
	f := newFSM(t)
	var fingerprints []string
	for id := range int32(maxBacklogEntries + 1) {
		fingerprints = append(fingerprints, f.State().Registry.Fingerprint())
		run(t, f, reserve(id))
	}
	if _, ok := f.State().ChangesSince(fingerprints[0]); ok {
		t.Error("a step too many is kept")
	}
	if changes, _ := f.State().ChangesSince(fingerprints[1]); len(changes.Modules) != maxBacklogEntries {
		t.Errorf("%d steps are kept, want %d", len(changes.Modules), maxBacklogEntries)
	}

	full := watchBacklog{}.with(&backlogEntry{items: maxBacklogItems - 1}).with(&backlogEntry{items: 1})
	if over := full.with(&backlogEntry{items: 1}); len(full) != 2 || len(over) != 2 || over[0] != full[1] {
		t.Errorf("%d steps are kept at the limit of items, and %d past it", len(full), len(over))
	}
}

package fsm

import (
	"reflect"
	"slices"
	"testing"
)

// Each target tries its input as it is, and again behind a right checksum.

// A command halts the FSM and changes nothing, or leaves a state that survives a
// snapshot.
func FuzzCommand(f *testing.F) {
	for _, name := range slices.Concat(fixtureLog, updatesLog) {
		data := fixture(f, name)
		f.Add(string(data[1 : len(data)-checksumSize]))
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, data := range [][]byte{[]byte(body), rawCommand(firstFormat, body)} {
			halted := false
			machine := New(func(error) { halted = true })
			before := machine.State()
			_, applied := applyRaw(machine, data).(Result)
			if applied == halted || halted != (machine.State() == before) {
				t.Fatalf("applied is %v and halted is %v, at index %d", applied, halted, machine.State().Index)
			}
			if applied {
				wantSame(t, restored(t, snapshotOf(t, machine)).State(), machine.State())
			}
		}
	})
}

// A snapshot is refused and changes nothing, or its state survives the next one.
func FuzzSnapshot(f *testing.F) {
	f.Add(string(fixture(f, "state.snapshot")))
	f.Add(bodyOf(f, fixture(f, "state.snapshot")))
	f.Add(bodyOf(f, fixture(f, "updates/state.snapshot")))
	f.Fuzz(func(t *testing.T, body string) {
		for _, file := range [][]byte{[]byte(body), rawFile(t, "snapshot", firstFormat, body)} {
			machine := newFSM(t)
			before := machine.State()
			if err := load(machine, file); err == nil {
				wantSame(t, restored(t, snapshotOf(t, machine)).State(), machine.State())
			} else if machine.State() != before {
				t.Fatalf("the state changed despite %v", err)
			}
		}
	})
}

// The FSM restores exactly the backups that ReadBackup lets through to it.
func FuzzBackup(f *testing.F) {
	f.Add(string(fixture(f, "registry.backup")))
	f.Add(bodyOf(f, fixture(f, "registry.backup")))
	f.Add(bodyOf(f, fixture(f, "updates/registry.backup")))
	f.Fuzz(func(t *testing.T, body string) {
		for _, file := range [][]byte{[]byte(body), rawFile(t, "backup", firstFormat, body)} {
			if len(file) == 0 {
				continue
			}
			machine := newFSM(t)
			want := machine.State().Registry
			backup, err := ReadBackup(file)
			if err == nil {
				want = backup.Registry
			}
			result := run(t, machine, Command{Restore: file})
			if got := machine.State().Registry.Manifest(); (err == nil) != (result.Refusal == nil) || !reflect.DeepEqual(got, want.Manifest()) {
				t.Fatalf("ReadBackup gave %v, but the FSM gave %v and holds %+v", err, result.Refusal, got)
			}
		}
	})
}

package fsm

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/registry"
)

// The fixtures hold these. See testdata/format1/README.md.
var (
	fixtureModule = registry.Module{
		Name: "MyMod", Range: &registry.Range{Min: 100, Max: 199}, ReservedIDs: []int32{-1, 0},
		RPCs: []registry.Definition{
			{Module: "MyMod", Name: "Config <é>", ID: 101, Direction: registry.ServerToClient},
			{
				Module: "MyMod", Name: "Interact", ID: 102, Direction: registry.ClientToServer, TargetType: "Crate",
				RequireAuthenticatedSender: true, RequireAliveSender: true, RequireTargetOwnership: true,
				MinIntervalMS: 500, MaxDistance: 2.5, SurvivesDisconnect: true,
			},
		},
	}
	fixtureMember = Member{
		ID: "n1", Instance: "i1", Version: "v0.1.0", Format: 1,
		HTTPAddress: "127.0.0.1:7400", GRPCAddress: "127.0.0.1:7401", RaftAddress: "127.0.0.1:7402", RouteAddress: "127.0.0.1:7404",
	}
	fixtureLog = []string{"1-put-member.command", "2-remove-member.command", "3-restore.command", "4-apply.command"}
)

func TestFormat1StillOpens(t *testing.T) {
	replayed := newFSM(t)
	for _, name := range fixtureLog {
		if result := applyRaw(replayed, fixture(t, name)).(Result); result.Refusal != nil {
			t.Fatalf("%s: %v", name, result.Refusal)
		}
	}
	state := replayed.State()
	state.trail, state.Chronicle = nil, Chronicle{} // the snapshot has neither
	wantSame(t, restored(t, fixture(t, "state.snapshot")).State(), state)
	if modules := state.Registry.Manifest().Modules; len(modules) != 10 || !reflect.DeepEqual(modules[0], fixtureModule) {
		t.Errorf("the modules are %+v", modules)
	}
	if !slices.Equal(state.Members, []Member{fixtureMember}) {
		t.Errorf("the members are %+v", state.Members)
	}

	backup, err := ReadBackup(fixture(t, "registry.backup"))
	must(t, err)
	want := Backup{ClusterID: "c1", Version: "v0.1.0", Taken: takenAt, Format: 1, Registry: backup.Registry}
	if !reflect.DeepEqual(backup, want) || backup.Registry.Revision() != 2 || !reflect.DeepEqual(backup.Registry.Manifest(), state.Registry.Manifest()) {
		t.Errorf("the backup is %+v with %+v", backup, backup.Registry.Manifest())
	}
}

// forEachKind runs test on a snapshot and on a backup.
func forEachKind(t *testing.T, test func(t *testing.T, kind string, file []byte, open func([]byte) error)) {
	t.Run("backup", func(t *testing.T) {
		test(t, "backup", fixture(t, "registry.backup"), func(file []byte) error {
			_, err := ReadBackup(file)
			return err
		})
	})
	t.Run("snapshot", func(t *testing.T) {
		f := newFSM(t)
		test(t, "snapshot", fixture(t, "state.snapshot"), func(file []byte) error {
			before := f.State()
			err := load(f, file)
			if err != nil && f.State() != before {
				t.Errorf("the state changed despite %v", err)
			}
			return err
		})
	})
}

func TestAnyCutOrAlteredByteIsRefused(t *testing.T) {
	forEachKind(t, func(t *testing.T, _ string, file []byte, open func([]byte) error) {
		for i := range file {
			altered := slices.Clone(file)
			altered[i] ^= 1
			for how, damaged := range map[string][]byte{"cut": file[:i], "altered": altered, "stretched": slices.Insert(slices.Clone(file), i+1, '\r')} {
				if err := open(damaged); err == nil || !strings.Contains(err.Error(), "checksum") && !strings.Contains(err.Error(), "not a Shardwarden") {
					t.Fatalf("%s at byte %d: got %v", how, i, err)
				}
			}
		}
	})
}

func TestBadContentIsRefusedDespiteARightChecksum(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind string, file []byte, open func([]byte) error) {
		body := bodyOf(t, file)
		edited := func(from, to string) []byte { return rawFile(t, kind, 1, strings.Replace(body, from, to, 1)) }
		must(t, open(edited("", "")))
		for want, bad := range map[string][]byte{
			"not a Shardwarden " + kind:          rawFile(t, "other", 1, body),
			"names no format":                    rawFile(t, kind, "one", body),
			"no format 0":                        rawFile(t, kind, 0, body),
			"but was saved with":                 edited(`"min_interval_ms":500`, `"min_interval_ms":5`),
			"overlaps":                           edited(`"max":199`, `"max":18069000`),
			`unknown object member name "quota"`: edited(`"min_interval_ms"`, `"quota"`),
			"after top-level value":              rawFile(t, kind, 1, body+body),
		} {
			if err := open(bad); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if err := open(rawFile(t, kind, newestFormat+1, body)); !errors.Is(err, ErrNewerFormat) {
			t.Errorf("a newer format gave %v", err)
		}
	})
}

package registry_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/shardwarden/shardwarden/registry"
)

const (
	sampleYAML = `modules:
  - name: Мод
    range: {min: 1, max: 9}
    reserved_ids: [-1]
    rpcs:
      - name: Open😀
        id: 2
        direction: client_to_server
        max_distance: 2.5
`
	sampleJSON = `{
  "modules": [{"name": "Мод", "range": {"min": 1, "max": 9}, "reserved_ids": [-1],
    "rpcs": [{"name": "Open😀", "id": 2, "direction": "client_to_server", "max_distance": 2.5}]}]
}
`
)

// savedForms returns text as editors and shells save it.
func savedForms(t testing.TB, text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, mark).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	return map[string]string{
		"plain":             text,
		"no last newline":   strings.TrimSpace(text),
		"CRLF":              crlf,
		"byte-order mark":   "\ufeff" + crlf,
		"UTF-16LE":          utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":          utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16LE, no mark": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE, no mark": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	}
}

func TestManifestReadsTheSameInEveryEncoding(t *testing.T) {
	want := manifestOf(registry.Module{
		Name: "Мод", Range: &registry.Range{Min: 1, Max: 9}, ReservedIDs: []int32{-1},
		RPCs: []registry.Definition{{Name: "Open😀", ID: 2, Direction: registry.ClientToServer, MaxDistance: 2.5}},
	})
	for _, text := range []string{sampleYAML, "---\n" + sampleYAML + "---\n", sampleJSON} {
		for form, saved := range savedForms(t, text) {
			if got, err := registry.ParseManifest([]byte(saved)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s of %.12q: got %+v, %v", form, text, got, err)
			}
		}
	}
}

func TestErrorNamesTheSameLineInEveryEncoding(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(sampleYAML, "id: 2", "id: two", 1):  "line 7: modules[0].rpcs[0].id ",
		strings.Replace(sampleYAML, " id: 2", "id: 2", 1):   "line 7: not valid YAML",
		strings.Replace(sampleYAML, "id: 2", "id: \x1a", 1): "line 7: not valid YAML: control characters",
		strings.Replace(sampleJSON, "2.5", `"far"`, 1):      "line 3: modules[0].rpcs[0].max_distance ",
	} {
		for _, saved := range savedForms(t, text) {
			_, err := registry.ParseManifest([]byte(saved))
			wantRefusal(t, err, registry.InvalidArgument, want)
		}
	}
}

func TestLegacyEncodingIsRefusedNotMisread(t *testing.T) {
	for _, mark := range []string{"", "\ufeff"} {
		_, err := registry.ParseManifest([]byte(mark + "modules:\n  - name: Caf\xe9\n"))
		wantRefusal(t, err, registry.InvalidArgument, "line 2: not valid UTF-8")
	}
}

func TestManifestSizeLimit(t *testing.T) {
	full := sampleJSON + strings.Repeat(" ", registry.MaxDocumentBytes-len(sampleJSON))
	if _, err := registry.ParseManifest([]byte(full)); err != nil {
		t.Error(err)
	}
	_, err := registry.ParseManifest([]byte(full + " "))
	wantRefusal(t, err, registry.LimitExceeded, "4 MiB")
}

func TestAliasBombIsRefused(t *testing.T) {
	bomb := "modules:\n  - &m {name: M, reserved_ids: [" + strings.Repeat("1,", 20_000) + "]}\n" + strings.Repeat("  - *m\n", 20_000)
	_, err := registry.ParseManifest([]byte(bomb))
	wantRefusal(t, err, registry.LimitExceeded, "reserved_ids expands past the limit")

	_, err = registry.ParseManifest([]byte("modules: [&m {name: M, <<: [*m, *m, *m]}]"))
	wantRefusal(t, err, registry.LimitExceeded, "only the first 100 faults")
}

func TestParserStopsAfter100Errors(t *testing.T) {
	_, err := registry.ParseManifest([]byte("modules:\n" + strings.Repeat("  - 1\n", 500)))
	if listed := wantRefusal(t, err, registry.InvalidArgument, "only the first 100 faults"); len(listed) != 101 {
		t.Errorf("%d faults are listed", len(listed))
	}
}

// A file is refused with a reason, or it means the same when written as JSON.
// If it applies, the result loads from its own dump.
func FuzzParseManifest(f *testing.F) {
	for _, saved := range savedForms(f, sampleYAML) {
		f.Add([]byte(saved))
	}
	f.Add([]byte(sampleJSON))
	f.Add([]byte("modules: [&m {name: M, reserved_ids: [0x10]}, {<<: *m, name: N}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		manifest, err := registry.ParseManifest(data)
		if err != nil {
			if refusal, ok := errors.AsType[*registry.Refusal](err); !ok || len(refusal.Conflicts) == 0 {
				t.Fatalf("not a refusal: %v", err)
			}
			return
		}
		text, err := json.Marshal(manifest)
		if err != nil {
			t.Fatal(err)
		}
		again, err := registry.ParseManifest(text)
		if len(text) <= registry.MaxDocumentBytes && (err != nil || !reflect.DeepEqual(again, manifest)) {
			t.Fatalf("%s reads as %+v, %v", text, again, err)
		}
		view, _, err := registry.New().Apply(manifest, registry.ApplyOptions{})
		if err != nil {
			return
		}
		if loaded, err := registry.Load(view.Manifest(), 0); err != nil || loaded.Fingerprint() != view.Fingerprint() {
			t.Fatalf("%s does not load from its own dump: %v", text, err)
		}
	})
}

package registry

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
)

// filled repeats a format, with a number that counts up, until the text is as large as it may be.
func filled(before, format, after string) string {
	var out strings.Builder
	out.WriteString(before)
	for number := 1; out.Len() < MaxDocumentBytes-len(after)-2*len(format); number++ {
		fmt.Fprintf(&out, format, number)
	}
	return out.String() + after
}

func wantLimitExceeded(t *testing.T, err error, text string) {
	t.Helper()
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || refusal.Conflicts[0].Code != LimitExceeded || !strings.Contains(refusal.Conflicts[0].Message, text) {
		t.Errorf("got %.200v, want a limit with %q", err, text)
	}
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestHugeListIsRefusedBeforeItIsParsed(t *testing.T) {
	for _, form := range [][3]string{
		{"modules: [", "1,", "]"}, {"modules:\n", "- a\n", ""}, {"modules: {", "a,", "}"}, {"modules: [", "{},", "]"},
		{"", "a:\n", ""}, {"", "?\n", ""}, {"", "---\n", ""}, {"", "#\n\n", ""}, {`{"modules": [`, "1,", "1]}"},
	} {
		text := []byte(form[0] + strings.Repeat(form[1], 3_700_000/len(form[1])) + form[2])
		var err error
		allocated := allocatedBy(func() { _, err = ParseManifest(text) })
		wantLimitExceeded(t, err, "too many values")
		if allocated > 4*MaxDocumentBytes {
			t.Errorf("a list of %q took %d MiB", form[1], allocated>>20)
		}
	}
}

func TestDensestRealManifestsAreWithinTheLimit(t *testing.T) {
	const start = "modules:\n- name: M\n  range: {min: 1, max: 999999}\n  rpcs:\n  - &d {name: A, id: 999999, direction: client_to_server}\n"
	ids := "  reserved_ids: [" + strings.Repeat("-123456, ", maxReservedIDs) + "]\n"
	for _, form := range [][3]string{
		{start, "  - {name: R%[1]d, id: %[1]d, direction: client_to_server}\n", ""},
		{start, "  - {name: R%[1]d, id: %[1]d, direction: client_to_server, relay: 1, shadow: 1, burst: 2}\n", ids},
		{start, "  - {<<: *d, name: R%[1]d, id: %[1]d}\n", ""},
		{start, "  - <<: *d # as above\n    name: 'R%[1]d'\n    id: %[1]d\n", ""},
		{`{"modules":[{"name":"M","rpcs":[`, `{"name":"R%[1]d","id":%[1]d,"direction":"client_to_server","relay":true,"burst":2},`, "{}]}]}"},
	} {
		text := filled(form[0], form[1], form[2])
		if err := checkSize([]byte(text)); err != nil {
			t.Errorf("%q counts as %d nodes", form[1], mostNodes([]byte(text)))
		}
	}
}

func TestAliasesCannotMultiplyTheWork(t *testing.T) {
	rpcs := "[&d {name: A, id: 1, direction: client_to_server}" + strings.Repeat(", *d", 199) + "]"
	_, err := ParseManifest([]byte("modules: [&m {name: M, rpcs: " + rpcs + "}, {name: N, rpcs: [" + strings.Repeat("*d,", maxListEntries-199) + "]}]"))
	wantLimitExceeded(t, err, "rpcs expands past the limit of 200000 entries")

	number := "&n 0x" + strings.Repeat("0", 1<<16) + "1"
	_, err = ParseManifest([]byte("modules: [{name: M, reserved_ids: [" + number + strings.Repeat(", *n", 100_000) + "]}]"))
	wantLimitExceeded(t, err, "expands past the limit")
}

func nodesBelow(node *yaml.Node) int {
	count := len(node.Content)
	for _, child := range node.Content {
		count += nodesBelow(child)
	}
	return count
}

func TestNoTextHasMoreNodesThanCounted(t *testing.T) {
	pieces := []string{
		"a", "a", " ", "\n", "\n  ", "\r", "\u0085", "\u2028", "\t", ",", ",", ":", ": ", "- ", "-", "? ", "?", "[", "]", "{", "}",
		"[a: b]", "{a}", `"{"`, `'{'`, `":"`, "#{", " #", "&x ", "*x ", "!t[ ", "|\n ", "---\n", "a{",
	}
	rapid.Check(t, func(t *rapid.T) {
		for range 50 { // most such texts are not YAML
			text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8).Draw(t, "pieces"), "")
			for _, text := range []string{text, "[" + text + "]", "{" + text + "}"} {
				var document yaml.Node
				if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
					continue
				}
				if nodes, counted := nodesBelow(document.Content[0]), mostNodes([]byte(text)); nodes > counted {
					t.Fatalf("%q has %d nodes, but counts as %d", text, nodes, counted)
				}
			}
		}
	})
}

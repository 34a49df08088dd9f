package csharp

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

var (
	update      = flag.Bool("update", false, "write the case folding table and any missing .meta files")
	packageRoot = filepath.Join(testkit.Root(), "sdk", "csharp")
)

const foldingSource = `// Generated from Unicode %s by "go test ./internal/test/e2e/csharp -update". Do not edit.
namespace Shardwarden
{
    internal static class CaseFolding
    {
        /// <summary>Runs of four: first code point, last, step, and the distance down to the least of the same letter.</summary>
        public static readonly int[] Runs =
        {%s
        };
    }
}
`

func TestCaseFoldingTableMatchesGo(t *testing.T) {
	path := filepath.Join(packageRoot, "Runtime", "Rules", "CaseFolding.cs")
	var table strings.Builder
	for i, r := range foldingRuns() {
		separator := " "
		if i%5 == 0 {
			separator = "\n            "
		}
		fmt.Fprintf(&table, "%s0x%X, 0x%X, %d, %d,", separator, r.first, r.last, r.step, r.down)
	}
	want := fmt.Sprintf(foldingSource, unicode.Version, &table)
	if *update {
		testkit.Must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	testkit.Must(t, err)
	if string(got) != want {
		t.Errorf("%s is not the table of this Go's Unicode %s; run this test with -update", path, unicode.Version)
	}
}

type run struct{ first, last, step, down rune }

func foldingRuns() (runs []run) {
	for code := rune(0); code <= unicode.MaxRune; code++ {
		least := code
		for other := unicode.SimpleFold(code); other != code; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		if least == code {
			continue
		}
		if len(runs) > 0 {
			r := &runs[len(runs)-1]
			if step := code - r.last; r.down == code-least && (step == r.step || r.first == r.last) {
				r.last = code
				r.step = step
				continue
			}
		}
		runs = append(runs, run{code, code, 1, code - least})
	}
	return runs
}

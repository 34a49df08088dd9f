package transport_test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

var updateTranscripts = flag.Bool("update", false, "write the replies into the transcripts")

// Each file in testdata is played against a new node:
//
//	> METHOD PATH BODY   a request; the body is a text/template with the macros below
//	@ TYPE               the Content-Type of the requests that follow
//	< STATUS BODY        the reply, which -update writes
func TestTranscripts(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no transcripts: ", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			wanted, err := os.ReadFile(path)
			testkit.Must(t, err)
			got := play(t, testnode.Start(t, node.Config{}).Address(), string(wanted))
			if *updateTranscripts {
				testkit.Must(t, os.WriteFile(path, []byte(got), 0o600))
			} else if diff := cmp.Diff(strings.Split(string(wanted), "\n"), strings.Split(got, "\n")); diff != "" {
				t.Errorf("-want +got:\n%s\nif this change is intended, run \"go test ./internal/transport -update\"", diff)
			}
		})
	}
}

var macros = template.FuncMap{
	"repeat": func(count int, text string) string { return strings.Repeat(text, count) },
	// list joins count copies of item with commas, with # replaced by 1, 2 and so on.
	"list": func(count int, item string) string {
		items := make([]string, count)
		for i := range items {
			items[i] = strings.ReplaceAll(item, "#", strconv.Itoa(i+1))
		}
		return strings.Join(items, ",")
	},
	// pad fills text up to size bytes with spaces.
	"pad": func(size int, text string) string { return text + strings.Repeat(" ", size-len(text)) },
}

var varying = regexp.MustCompile(`(127\.0\.0\.1:)\d+|("(?:cluster_id|store_owner|version|state_hash|checkpoint|cursor)":")[^"]+|("retry_after_ms":|"left_ms":|"number":|"applied_index":)[1-9]\d*|\d+( ms of)|[A-Z2-7]{20}(\.\d+")`)

func play(t *testing.T, address, script string) string {
	var out strings.Builder
	header := http.Header{}
	for line := range strings.Lines(script) {
		mark, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if mark != "<" {
			out.WriteString(line)
		}
		switch mark {
		case "@":
			header.Set("Content-Type", rest)
		case ">":
			method, rest, _ := strings.Cut(rest, " ")
			path, text, _ := strings.Cut(rest, " ")
			var body strings.Builder
			testkit.Must(t, template.Must(template.New("").Funcs(macros).Parse(text)).Execute(&body, nil))
			var reply testnode.Reply
			testkit.Eventually(t, func() error {
				// A read of the registry is stale if the machine stalls during it.
				reply = testnode.Send(t, method, address, path, body.String(), header)
				if !strings.HasPrefix(path, "/v1/marks/") && reply.Field("stale") == "true" {
					return errors.New(reply.Body)
				}
				return nil
			})
			if kind := reply.Header.Get("Content-Type"); kind != "application/json" {
				t.Errorf("%s %s: the Content-Type is %q", method, path, kind)
			}
			shown := strings.TrimSpace(reply.Body)
			if len(shown) > 2500 {
				shown = fmt.Sprintf("%s ... %d bytes ... %s", shown[:100], len(shown), shown[len(shown)-200:])
			}
			fmt.Fprintln(&out, "<", reply.Status, varying.ReplaceAllString(shown, "${1}${2}${3}?${4}${5}"))
		}
	}
	return out.String()
}

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

// output holds the --json flag, and prints in the form that it selects.
type output struct {
	JSON bool `help:"Print JSON, for scripts." name:"json"`
}

// say prints a line, unless --json is set.
func (o output) say(format string, args ...any) {
	if !o.JSON {
		fmt.Println(plain(fmt.Sprintf(format, args...)))
	}
}

// table prints rows in aligned columns, unless --json is set.
func (o output) table(rows [][]string) {
	if o.JSON {
		return
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = fmt.Fprint(columns, plain(cell), "\t") // a strings.Builder cannot fail
		}
		_, _ = fmt.Fprintln(columns)
	}
	_ = columns.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Println(strings.TrimRight(line, " \n"))
	}
}

// emit prints fields in the shape of an HTTP reply, if --json is set.
func (o output) emit(fields map[string]any) error {
	if !o.JSON {
		return nil
	}
	if _, set := fields["ok"]; !set {
		fields["ok"] = true
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return printJSON(append(text, '\n'))
}

// sayIfStale warns of a reply that came from a node without a leader.
func (o output) sayIfStale(stale bool) {
	if stale {
		o.say("This node cannot reach the leader, so the latest changes may be missing.")
	}
}

// notify prints a line to standard error, which leaves standard output to the result.
func notify(format string, args ...any) {
	fmt.Fprintln(os.Stderr, plain(fmt.Sprintf(format, args...)))
}

func reportError(err error, asJSON bool) {
	if errors.Is(err, errReported) {
		return
	}
	failure := api.Errorf("failed", "%v", err)
	_, coded := errors.AsType[*api.Error](err)
	_, refused := errors.AsType[*registry.Refusal](err)
	if coded || refused {
		failure = api.AsError(err)
	}
	if asJSON {
		_ = printJSON(wirejson.Reply(nil, failure)) // if this fails, the exit code still shows the failure
		return
	}
	if len(failure.GetConflicts()) == 0 {
		notify("shardwarden: %s", redact(failure.GetMessage()))
		return
	}
	for _, conflict := range failure.GetConflicts() {
		notify("shardwarden: %s: %s", conflict.GetCode(), conflict.GetMessage())
	}
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

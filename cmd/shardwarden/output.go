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

// output is the flag of every command that prints.
type output struct {
	JSON bool `help:"Print JSON, for scripts." name:"json"`
}

// say prints a line for people.
func (o output) say(format string, args ...any) {
	if !o.JSON {
		fmt.Println(plain(fmt.Sprintf(format, args...)))
	}
}

// table prints rows for people.
func (o output) table(rows [][]string) {
	if o.JSON {
		return
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = fmt.Fprint(columns, plain(cell), "\t") // into memory
		}
		_, _ = fmt.Fprintln(columns)
	}
	_ = columns.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Println(strings.TrimRight(line, " \n"))
	}
}

// emit prints fields for scripts, in the shape of an HTTP reply.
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

func reportError(err error, asJSON bool) {
	if errors.Is(err, errReported) {
		return
	}
	failure := api.Errorf("failed", "%v", err)
	_, coded := errors.AsType[*api.Error](err)
	if _, refused := errors.AsType[*registry.Refusal](err); coded || refused {
		failure = api.AsError(err)
	}
	if asJSON {
		_ = printJSON(wirejson.Reply(nil, failure)) // the exit code still tells
		return
	}
	if len(failure.GetConflicts()) == 0 {
		fmt.Fprintln(os.Stderr, "shardwarden:", plain(redact(failure.GetMessage())))
		return
	}
	for _, conflict := range failure.GetConflicts() {
		fmt.Fprintf(os.Stderr, "shardwarden: %s: %s\n", plain(conflict.GetCode()), plain(conflict.GetMessage()))
	}
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

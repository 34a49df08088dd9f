package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/httpclient"
	"github.com/shardwarden/shardwarden/internal/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

// output is the flag of every command that prints.
type output struct {
	JSON bool `help:"Print JSON, for scripts." name:"json"`
}

// remote is the flags of every command that talks to a node.
type remote struct {
	Server  string        `default:"127.0.0.1:7400" help:"HTTP address of any node." placeholder:"HOST:PORT"`
	Timeout time.Duration `default:"30s"            help:"How long to wait for it."`
	output
}

// Validate is called by kong.
func (r *remote) Validate() error {
	switch {
	case strings.TrimSpace(r.Server) == "":
		// An unset variable in a script must not mean the default node.
		return errors.New("--server must not be empty")
	case r.Timeout <= 0:
		return errors.New("--timeout must be positive")
	default:
		return nil
	}
}

// call posts request, and with --json prints the reply as it came.
func (r *remote) call(ctx context.Context, path string, request, reply proto.Message) error {
	return r.post(ctx, path, wirejson.Request(request), reply)
}

func (r *remote) post(ctx context.Context, path string, body []byte, reply proto.Message) error {
	answer, err := r.fetch(ctx, http.MethodPost, path, body)
	if err == nil {
		err = httpclient.DecodeReply(answer, reply)
	}
	if err == nil && r.JSON {
		_, err = os.Stdout.Write(answer)
	}
	return err
}

func (r *remote) fetch(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	return httpclient.Do(ctx, method, r.Server, path, body)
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
	return json.NewEncoder(os.Stdout).Encode(fields)
}

// plain keeps names that others chose from forging lines or driving the terminal.
func plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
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
		_, _ = os.Stdout.Write(wirejson.Reply(nil, failure)) // the exit code still tells
		return
	}
	if len(failure.GetConflicts()) == 0 {
		fmt.Fprintln(os.Stderr, "shardwarden:", plain(failure.GetMessage()))
		return
	}
	for _, conflict := range failure.GetConflicts() {
		fmt.Fprintf(os.Stderr, "shardwarden: %s: %s\n", conflict.GetCode(), plain(conflict.GetMessage()))
	}
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

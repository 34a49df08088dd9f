package enforce

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/shardwarden/shardwarden/registry"
)

// scripts parses a file a.c, which may be followed by others as in a txtar archive.
// Those in lib/ are only included.
func scripts(text string, defines ...string) *Scripts {
	archive := txtar.Parse([]byte(text))
	files := []*file{newFile("a.c", archive.Comment, false)}
	for _, f := range archive.Files {
		files = append(files, newFile(f.Name, f.Data, strings.HasPrefix(f.Name, "lib/")))
	}
	return &Scripts{"mod", load(files, defines)}
}

// register is a function with one registration of the RPC M.R.
func register(arguments string) string {
	return `void F() { RaG_RPCService.RegisterRPC("M", "R", ` + arguments + "); }\n"
}

const toServer = ", RaG_RPCDirection.CLIENT_TO_SERVER"

// outcome is the modules as JSON, or each fault on a line.
func outcome(manifest registry.Manifest, err error) string {
	if refusal, ok := errors.AsType[*registry.Refusal](err); ok {
		var lines []string
		for _, conflict := range refusal.Conflicts {
			lines = append(lines, conflict.Message)
		}
		return strings.Join(lines, "\n")
	}
	if err != nil {
		return err.Error()
	}
	text, _ := fieldsFrom(manifest)
	return jsonOf(text["modules"])
}

func wantStart(t *testing.T, name, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("%s:\n got %s\nwant %s", name, got, want)
	}
}

// idOf is the id that a formula gives an RPC, in brackets, or else the faults.
func idOf(formula, text string, defines ...string) string {
	manifest, err := scripts(text+"\n-- z.c --\n"+register(formula+toServer), defines...).Registrations()
	if err != nil {
		return outcome(manifest, err)
	}
	return fmt.Sprintf("[%d]", manifest.Modules[0].RPCs[0].ID)
}

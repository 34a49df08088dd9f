package layout

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/shardwarden/shardwarden/"

// A package imports only from the layers before its own. A new package needs a
// place here.
var layers = [][]string{
	{"registry", "examples", "internal/shared/passed", "internal/shared/intervals", "internal/shared/version", "internal/store/redisconn", "internal/store/luarun", "internal/test/layout", "internal/transport/openapigen", "internal/auth/secret", "internal/service/wakeup"},
	{"api", "fsm", "ratestore", "internal/shared/refusals", "internal/service/metrics", "internal/auth/certs", "internal/transport/gate", "internal/store/inbox"},
	{"internal/shared/tally", "internal/cli/enforce", "internal/cli/manifestfile", "internal/transport/console"},
	{"internal/auth/access", "internal/transport/limits", "internal/shared/sending"},
	{"connstate", "cluster", "bus", "internal/transport/wirejson", "internal/store/history"},
	{"internal/service/relay"},
	{"internal/service", "internal/shared/httpclient"},
	{"internal/transport/httpapi", "internal/transport/grpcapi", "internal/transport/natsapi", "client"},
	{"internal/node", "internal/cli/doctor", "internal/cli/load"},
	{"internal/cli/demo"},
	{"cmd/shardwarden"},
}

// Packages whose names start so are tests, samples and their tools. They may
// import anything. They have no layer, so the product may not import them.
var scaffolding = []string{
	"internal/test/rig", "internal/test/testkit", "internal/test/e2e", "internal/test/chaos", "cmd/shardwarden-chaos", "examples/", "bench", "browser", "deploy",
}

type goPackage struct {
	ImportPath, Dir string
	Imports, Deps   []string
	CgoFiles        []string
}

func goCommand(args ...string) ([]byte, error) {
	command := exec.Command("go", args...)
	command.Dir, command.Stderr = "../../..", os.Stderr
	command.Env = append(os.Environ(), "CGO_ENABLED=1") // or files that use cgo are not listed
	return command.Output()
}

var listing = sync.OnceValues(func() ([]byte, error) {
	return goCommand("list", "-json=ImportPath,Dir,Imports,Deps,CgoFiles", "./...")
})

// product returns our packages but for the scaffolding, by their short names.
func product(t *testing.T) map[string]goPackage {
	t.Helper()
	text, err := listing()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]goPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		// Reading the folders tells the test cache that the result depends on them.
		for _, dir := range []string{p.Dir, filepath.Dir(p.Dir)} {
			if _, err := os.ReadDir(dir); err != nil {
				t.Fatal(err)
			}
		}
		name := strings.TrimPrefix(p.ImportPath, module)
		if !slices.ContainsFunc(scaffolding, func(start string) bool { return strings.HasPrefix(name, start) }) {
			packages[name] = p
		}
	}
	for _, name := range slices.Concat(layers...) {
		if _, exists := packages[name]; !exists {
			t.Fatalf("%s has a layer, but does not exist", name)
		}
	}
	return packages
}

func ours(paths []string) (names []string) {
	for _, path := range paths {
		if name, ok := strings.CutPrefix(path, module); ok {
			names = append(names, name)
		}
	}
	return names
}

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, name) })
}

func TestImportsPointDown(t *testing.T) {
	for name, p := range product(t) {
		if layerOf(name) < 0 {
			t.Errorf("%s is in neither layers nor scaffolding", name)
			continue
		}
		for _, imported := range ours(p.Imports) {
			if layer := layerOf(imported); layer < 0 || layer >= layerOf(name) {
				t.Errorf("%s imports %s, which is not below it", name, imported)
			}
		}
	}
}

func TestRegistryIsPure(t *testing.T) {
	for _, path := range product(t)["registry"].Imports {
		if root, _, _ := strings.Cut(path, "/"); strings.HasPrefix(path, module) || slices.Contains([]string{"os", "net", "time", "log"}, root) {
			t.Errorf("registry imports %s", path)
		}
	}
}

func TestClientLinksNoServerLibrary(t *testing.T) {
	for _, path := range product(t)["client"].Deps {
		for _, library := range []string{"raft", "bolt", "redis", "nats-io", "prometheus"} {
			if strings.Contains(path, library) {
				t.Errorf("client pulls in %s", path)
			}
		}
	}
}

func TestPublicPackagesImportNothingInternal(t *testing.T) {
	allowed := map[string][]string{"client": {"internal/shared/intervals", "internal/shared/passed", "internal/shared/refusals", "internal/shared/httpclient", "internal/shared/sending", "internal/shared/tally"}, "connstate": {"internal/store/luarun"}}
	for name, p := range product(t) {
		if strings.HasPrefix(name, "internal/") || strings.HasPrefix(name, "cmd/") {
			continue
		}
		for _, imported := range ours(p.Imports) {
			if strings.HasPrefix(imported, "internal/") && !slices.Contains(allowed[name], imported) {
				t.Errorf("%s imports %s", name, imported)
			}
		}
	}
}

func TestNoCgo(t *testing.T) {
	for name, p := range product(t) {
		if len(p.CgoFiles) > 0 {
			t.Errorf("%s uses cgo in %v", name, p.CgoFiles)
		}
	}
}

// "go install" refuses a module that has either.
func TestNoReplaceOrExcludeDirective(t *testing.T) {
	text, err := goCommand("mod", "edit", "-json")
	var file struct{ Replace, Exclude []any }
	if err := cmp.Or(err, json.Unmarshal(text, &file)); err != nil {
		t.Fatal(err)
	}
	if len(file.Replace)+len(file.Exclude) > 0 {
		t.Errorf("go.mod has %+v", file)
	}
}

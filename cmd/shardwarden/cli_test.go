package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// Each script in testdata/cli has a new node as its default --server, and runs
// the real binary with "exits CODE ARGS...".
func TestCLI(t *testing.T) {
	t.Parallel()
	binary := testkit.Binary(t)
	ports := testkit.Ports(t)
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(`{"status": "fine"}`)) }))
	t.Cleanup(stranger.Close)

	testscript.Run(t, testscript.Params{
		Dir:           "testdata/cli",
		UpdateScripts: os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			env.Setenv("SHARDWARDEN_SERVER", testnode.Start(t, node.Config{}).Address())
			env.Setenv("NOBODY", ports.Address(0))
			env.Setenv("STRANGER", stranger.URL)
			env.Setenv("EXAMPLES", filepath.Join(testkit.Root(), "examples"))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(script *testscript.TestScript, _ bool, args []string) {
				code := 0
				err := script.Exec(binary, args[1:]...)
				if exit, exited := errors.AsType[*exec.ExitError](err); exited {
					code = exit.ExitCode()
					err = nil
				}
				script.Check(err)
				if strconv.Itoa(code) != args[0] {
					script.Fatalf("exit code %d, want %s", code, args[0])
				}
			},
		},
	})
}

func TestCLIAppliesAManifestAtTheSizeLimit(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	path := filepath.Join(t.TempDir(), "large.yaml")
	// Written so tightly that the same manifest is over the limit as JSON.
	var manifest strings.Builder
	manifest.WriteString("modules:\n- name: Large\n  range: {min: 1, max: 99999}\n  rpcs: [\n")
	rpcs := 0
	for manifest.Len() < registry.MaxDocumentBytes-1000 {
		rpcs++
		fmt.Fprintf(&manifest, "   {name: R%0250d,id: %[1]d,direction: server_to_client,target_type: T%0250[1]d},\n", rpcs)
	}
	manifest.WriteString("   ]\n")
	manifest.WriteString(strings.Repeat("#", registry.MaxDocumentBytes-manifest.Len()))

	testkit.Must(t, os.WriteFile(path, []byte(manifest.String()+"#"), 0o600))
	if result := testkit.Run(t, "apply", "--server", address, path); result.Code != 1 || !strings.Contains(result.Stderr, "4 MiB") {
		t.Errorf("one byte over: %+v", result)
	}
	testkit.Must(t, os.WriteFile(path, []byte(manifest.String()), 0o600))
	result := testkit.Run(t, "apply", "--server", address, "--json", path)
	if created := strings.Count(result.Stdout, `"created"`); result.Code != 0 || created != rpcs+1 {
		t.Errorf("exit code %d, %d of %d created: %s", result.Code, created, rpcs+1, result.Stderr)
	}
}

func TestCLIDemoLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, args ...string) string {
		t.Helper()
		dir := t.TempDir()
		cmd := exec.CommandContext(testkit.Context(t), testkit.Binary(t), append([]string{"demo"}, args...)...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "TMPDIR="+dir)
		output, err := cmd.CombinedOutput()
		if left, _ := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Fatalf("%v, and left %v:\n%s", err, left, output)
		}
		return string(output)
	}
	t.Run("by default", func(t *testing.T) {
		t.Parallel()
		output := run(t)
		for _, wanted := range []string{"range_overlap", "not sent", "1 accepted, 19 refused", "moved", "rate_limited", "0 failed", "cleared", "Every answer was right."} {
			if !strings.Contains(output, wanted) {
				t.Errorf("no %q in:\n%s", wanted, output)
			}
		}
	})
	t.Run("on a given Redis", func(t *testing.T) {
		t.Parallel()
		server := testkit.Redis(t)
		store := redis.NewClient(&redis.Options{Addr: server.Address()})
		defer func() { _ = store.Close() }()
		testkit.Must(t, store.Set(t.Context(), "shardwarden:of a real cluster", "", 0).Err())
		if reply := (testnode.Reply{Body: run(t, "--redis", server.URL(), "--json")}); reply.Field("ok") != "true" || reply.Field("lines.0.actor") != "n1" {
			t.Errorf("got %s", reply.Body)
		}
		if keys, err := store.Keys(t.Context(), "*").Result(); len(keys) != 1 || keys[0] != "shardwarden:of a real cluster" {
			t.Errorf("Redis holds %q (%v)", keys, err)
		}
		if stats := store.Info(t.Context(), "commandstats").Val(); !strings.Contains(stats, "cmdstat_evalsha") {
			t.Errorf("the demo ran no script on Redis:\n%s", stats)
		}
	})
}

// Package deploy checks the files of this folder with their own tools, and starts
// real nodes from what they hold. "make test-deploy" gets the tools.
package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// tool finds a program where the Makefile puts it, or else on the PATH.
func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(filepath.Join(testkit.Root(), ".tools", name))
	if err != nil {
		path, err = exec.LookPath(name)
	}
	if err != nil {
		t.Fatalf("%v; make test-deploy gets it", err)
	}
	return path
}

// attempt runs a program, and returns all that it prints. env is added to the test's own.
func attempt(t *testing.T, env []string, path string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// run is like attempt, but fails the test if the program fails.
func run(t *testing.T, env []string, path string, args ...string) string {
	t.Helper()
	output, err := attempt(t, env, path, args...)
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", path, args, err, output)
	}
	return output
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	testkit.Must(t, err)
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

package upgrade

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

var must = testkit.Must

// buildReleased builds a package or some files with the released module, and returns
// the program's path. Go's cache makes later runs quick.
func buildReleased(t *testing.T, name string, sources ...string) string {
	t.Helper()
	source := os.Getenv("RELEASED_SOURCE")
	if source == "" {
		t.Skip(`this needs the released source; run "make test-upgrade"`)
	}
	program := filepath.Join(testkit.Root(), "bin", "released", name)
	// The folder may lie inside this checkout, whose commit is not the program's.
	build := exec.CommandContext(t.Context(), "go", append([]string{"build", "-buildvcs=false", "-o", program}, sources...)...)
	build.Dir = source
	build.Env = append(os.Environ(), "GOWORK=off")
	output, err := build.CombinedOutput()
	if err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	return program
}

// shards is the running program of testdata/shards.
type shards struct {
	commands io.Writer
	answers  *bufio.Scanner
}

func buildShards(t *testing.T) string {
	t.Helper()
	sources, err := filepath.Glob(filepath.Join(testkit.Root(), "internal", "test", "e2e", "upgrade", "testdata", "shards", "*.go"))
	must(t, err)
	return buildReleased(t, "shards", sources...)
}

func startShards(t *testing.T, program string, nodes []*rig.Node) *shards {
	t.Helper()
	process := exec.CommandContext(t.Context(), program)
	for _, node := range nodes {
		process.Args = append(process.Args, node.Address())
	}
	var log bytes.Buffer
	process.Stderr = &log
	commands, err := process.StdinPipe()
	must(t, err)
	answers, err := process.StdoutPipe()
	must(t, err)
	must(t, process.Start())
	t.Cleanup(func() {
		_ = process.Wait() // do has reported any failure
		t.Logf("the shards say:\n%s", &log)
	})
	return &shards{commands, bufio.NewScanner(answers)}
}

// do waits until the shards have carried out a command. They exit by themselves if it takes too long.
func (s *shards) do(t *testing.T, command string) {
	t.Helper()
	_, err := fmt.Fprintln(s.commands, command)
	if err != nil || !s.answers.Scan() {
		t.Fatalf("the shards have failed, in or before %q", command)
	}
}

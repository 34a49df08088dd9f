package testkit

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Root returns the top folder of the repository. It also works in the repository's other
// Go modules.
var Root = sync.OnceValue(func() string {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/shardwarden/shardwarden") //nolint:noctx // shared by all tests
	list.Dir = startFolder
	list.Stderr = os.Stderr
	folder, err := list.Output()
	if err != nil {
		panic(fmt.Sprintf("cannot find the project's folder: %v", err))
	}
	return strings.TrimSpace(string(folder))
})

// startFolder is read early, because a test may change the current folder.
var startFolder, _ = os.Getwd()

// Binary builds the shardwarden command and returns its path. The command has the race
// detector if the test has it.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := build()
	Must(tb, err)
	return path
}

// All test packages share one binary. A file lock lets the first build it, and the others
// then find it up to date.
var build = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(Root(), "bin", "test")
	// Leaving out the debugger's tables shortens the link. Stack traces do not need them.
	args := []string{"build", "-ldflags=-s -w"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		dir += "-race"
		args = append(args, "-race")
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	lock, err := os.Open(dir) //nolint:gosec // inside the project
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "shardwarden")
	cmd := exec.Command("go", append(args, "-o", path, "./cmd/shardwarden")...) //nolint:gosec,noctx // shared by all tests
	cmd.Dir = Root()
	cmd.Env = append(os.Environ(), "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// The race detector would otherwise sleep for a second at each exit.
const raceOptions = "GORACE=atexit_sleep_ms=0"

// Result is the exit code and the output of a command.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs the shardwarden command to its end, in an empty folder.
func Run(tb testing.TB, args ...string) Result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	binary := Binary(tb)                                     // first, so that the build does not count against the timeout
	cmd := exec.CommandContext(Context(tb), binary, args...) //nolint:gosec // the test's own arguments
	cmd.Dir = tb.TempDir()
	cmd.Env = append(os.Environ(), raceOptions)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Must(tb, err)
	}
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

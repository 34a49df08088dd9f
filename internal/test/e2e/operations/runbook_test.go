package operations

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// The script stops at the first failure, kills its nodes when it exits, and times out by
// itself in case the test process dies first.
const runbookPreamble = `set -eux
trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT
sleep() { ((SECONDS < 240)) || exit 1; command sleep "$@"; }
`

// TestRunbook runs the sh blocks of docs/operations.md as one script, on ports of its own.
func TestRunbook(t *testing.T) {
	t.Parallel()
	ports := map[string]int{"6379": testkit.Redis(t).Ports.Base}
	script := runbookPreamble
	page := read(t, filepath.Join(testkit.Root(), "docs", "operations.md"))
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(page, -1) {
		script += regexp.MustCompile(`\b\d{4}\b`).ReplaceAllStringFunc(string(block[1]), func(port string) string {
			if ports[port] == 0 {
				ports[port] = testkit.Ports(t).Base
			}
			return strconv.Itoa(ports[port])
		})
	}

	dir := t.TempDir()
	binary := testkit.Binary(t)
	must(t, os.Symlink(filepath.Join(testkit.Root(), "examples"), filepath.Join(dir, "examples")))
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	bash := exec.CommandContext(ctx, "bash", "-c", script)
	bash.Dir = dir
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) }
	bash.Env = append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0", "SHARDWARDEN_ELECTION_TIMEOUT=1s")
	output, err := bash.CombinedOutput()
	text := regexp.MustCompile(`(?m)^\+ (.*sleep.*|\(\(.*|shardwarden list --server.*)\n`).ReplaceAllString(string(output), "")
	if err != nil || strings.Contains(text, "DATA RACE") {
		t.Fatalf("%v\n%s", err, text)
	}
	contains(t, text, "Removed n3.", "leads now.", "checksum correct", "Dry run", "Removed n4.", "\nno quorum\n",
		"n1 is now a cluster of its own, with 2 definitions", "MyMod.Interact", "Restored: 3 added", `"role":"leader"`)
}

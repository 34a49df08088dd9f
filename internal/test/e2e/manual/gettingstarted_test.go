package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// The script stops at the first failure and takes its background jobs with it. Its
// wait loops end by themselves, even if the test does not live to end them.
const preamble = `set -eu
trap 'kill -9 $(jobs -p) 2>/dev/null || true' EXIT
sleep() { ((SECONDS < 240)) || exit 1; command sleep "$@"; }
`

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// A block that is a file has its name in a comment on the first line.
	fileName = regexp.MustCompile(`^(?:#|//) (\S+)\n`)
	// In a console block, each command is followed by its output.
	consoleStep = regexp.MustCompile(`(?m)^\$ (.*)\n((?:[^$\n].*\n|\n)*)`)
	address     = regexp.MustCompile(`127\.0\.0\.1:\d+`)
)

// step is a command whose output the page shows.
type step struct {
	command    string
	want       string // "..." stands for any text
	outputFile string
}

// TestGettingStarted runs the page as one bash script. Only the ports, the home folder,
// the linker's flags and the folder that go install writes to differ from a reader's.
func TestGettingStarted(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	page := read(t, filepath.Join(testkit.Root(), "docs", "getting-started.md"))
	page = strings.ReplaceAll(withFreePorts(t, page), "~/", home+"/")
	script, steps := toScript(t, page, t.TempDir())
	runInCheckout(t, script)

	var transcript strings.Builder
	for _, step := range steps {
		got := read(t, step.outputFile)
		pattern := strings.ReplaceAll(regexp.QuoteMeta(step.want), `\.\.\.`, `(?s:.*)`)
		if !regexp.MustCompile("^" + pattern + "$").MatchString(got) {
			t.Errorf("$ %s\nprinted:\n%s\nThe page has:\n%s", step.command, got, step.want)
		}
		transcript.WriteString(got)
	}
	if !regexp.MustCompile(`(?s)healed.*goodbye\nwelcome\nrate_limited`).MatchString(transcript.String()) {
		t.Errorf("the page does not show a limit that follows a player:\n%s", &transcript)
	}
}

// withFreePorts gives each address on the page a block of free ports.
func withFreePorts(t *testing.T, page string) string {
	t.Helper()
	replacements := map[string]string{}
	return address.ReplaceAllStringFunc(page, func(written string) string {
		if replacements[written] == "" {
			ports, err := rig.ReservePorts()
			testkit.Must(t, err)
			t.Cleanup(func() { testkit.Must(t, ports.Close()) })
			replacements[written] = ports.Address(0)
		}
		return replacements[written]
	})
}

// toScript turns the page's code blocks into a script that saves the output of each
// console command in outputDir.
func toScript(t *testing.T, page, outputDir string) (string, []step) {
	t.Helper()
	var script strings.Builder
	var steps []step
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		language, text := block[1], block[2]
		switch language {
		case "sh":
			script.WriteString(text)
		case "console":
			for _, match := range consoleStep.FindAllStringSubmatch(text, -1) {
				outputFile := filepath.Join(outputDir, fmt.Sprintf("step-%d", len(steps)))
				steps = append(steps, step{command: match[1], want: match[2], outputFile: outputFile})
				fmt.Fprintf(&script, "%s > '%s'\n", match[1], outputFile)
			}
		default:
			name := fileName.FindStringSubmatch(text)
			if name == nil {
				t.Fatalf("this block is neither commands nor a named file:\n%s", text)
			}
			fmt.Fprintf(&script, "cat > %s <<'END_OF_FILE'\n%sEND_OF_FILE\n", name[1], text)
		}
	}
	return script.String(), steps
}

func runInCheckout(t *testing.T, script string) {
	t.Helper()
	// Linking takes seconds. With the flags that testkit builds with, go install finds
	// this copy up to date, and skips it.
	goFlags := os.Getenv("GOFLAGS") + " '-ldflags=-s -w'"
	goBin := t.TempDir()
	program := read(t, testkit.Binary(t))
	testkit.Must(t, os.WriteFile(filepath.Join(goBin, "shardwarden"), []byte(program), 0o700)) //nolint:gosec // a program

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	bash := exec.CommandContext(ctx, "bash", "-c", preamble+script)
	bash.Dir = testkit.Root()
	bash.Env = append(os.Environ(),
		"GOFLAGS="+goFlags, "GOBIN="+goBin, "PATH="+goBin+":"+os.Getenv("PATH"), "GOWORK=", "no_proxy=127.0.0.1")
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) }
	if output, err := bash.CombinedOutput(); err != nil {
		t.Fatalf("the page's commands ended with %v:\n%s", err, output)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	testkit.Must(t, err)
	return string(content)
}

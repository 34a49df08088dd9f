package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

func TestCompletionInBash(t *testing.T) {
	t.Parallel()
	// This does what bash does on Tab: it calls the function that was registered.
	const tab = `eval "$(shardwarden completion bash)"
COMP_WORDS=(shardwarden "$@") COMP_CWORD=$#
read -ra registered <<< "$(complete -p shardwarden)"
"${registered[${#registered[@]}-2]}"
echo "${COMPREPLY[*]}"`
	for typed, want := range map[string]string{
		"cl":                    "cluster",
		"cluster re":            "remove recover",
		"cluster ":              "status remove step-down recover",
		"serve --join":          "--join --join-timeout",
		"serve --insecure --ad": "--advertise",
		"serve --log-format ":   "text json",
		"serve --data ":         "", // left to bash, which offers files
		"backup --allow-s":      "--allow-stale",
		"completion f":          "fish",
	} {
		bash := exec.Command("bash", append([]string{"-c", tab, "bash"}, strings.Split(typed, " ")...)...)
		bash.Env = append(os.Environ(), "PATH="+filepath.Dir(testkit.Binary(t))+":"+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
		got, err := bash.CombinedOutput()
		if err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}

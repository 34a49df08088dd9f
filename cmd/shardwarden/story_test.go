package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

var (
	// A YAML block that starts with "# NAME" is a file.
	storyFile = regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```")
	// A command is followed by its output, in which a line of "..." stands for any.
	storyStep = regexp.MustCompile("(?m)^\\$ shardwarden (.*)\n((?:[^$`].*\n)*)")
	// Only a command that prints one of these may fail.
	storyFailure = regexp.MustCompile("^(refused|MISMATCH)")
)

// The story is docs/mod-authors.md: import, lint, apply, shadow, enforce, version 2
// while a shard of version 1 restarts, and a rollback.
func TestAModAuthorsStory(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "mod-authors.md"))
	testkit.Must(t, err)
	page = bytes.ReplaceAll(page, []byte("\r\n"), []byte("\n"))
	dir := t.TempDir()
	address := testnode.Start(t, node.Config{}).Address()
	testkit.Must(t, os.CopyFS(filepath.Join(dir, "MyMod"), os.DirFS(filepath.Join(testkit.Root(), "internal", "cli", "enforce", "testdata", "MyMod"))))
	for _, file := range storyFile.FindAllSubmatch(page, -1) {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, string(file[1])), file[2], 0o600))
	}

	var played []string
	for _, step := range storyStep.FindAllStringSubmatch(string(page), -1) {
		line, target, redirected := strings.Cut(step[1], " > ")
		command := exec.CommandContext(testkit.Context(t), testkit.Binary(t), strings.Fields(line)...)
		command.Dir = dir
		command.Env = append(os.Environ(), "SHARDWARDEN_SERVER="+address, "GORACE=atexit_sleep_ms=0")
		var shown, saved bytes.Buffer
		command.Stdout = &shown
		command.Stderr = &shown
		if redirected {
			command.Stdout = &saved
		}
		err := command.Run()
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(step[2]), `\.\.\.`+"\n", `(?s:.*)`) + "$")
		if !want.Match(shown.Bytes()) || (err != nil) != storyFailure.MatchString(step[2]) {
			t.Errorf("$ shardwarden %s\nended with %v, and printed:\n%s\nThe page has:\n%s", step[1], err, &shown, step[2])
		}
		if redirected {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, target), saved.Bytes(), 0o600))
		}
		played = append(played, line)
	}

	const plot = "import.*lint.*apply mymod.yaml --shadow.*check.*apply v1.*check.*apply v2.*apply v1.*module rollback.*apply v2"
	if !regexp.MustCompile(plot).MatchString(strings.Join(played, "; ")) {
		t.Errorf("the page does not tell the whole story: %q", played)
	}
}

package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

const asTool = "RUN_AS_CHAOS_TOOL"

func TestMain(m *testing.M) {
	if os.Getenv(asTool) != "" {
		main()
	}
	m.Run()
}

// start runs this test binary as the tool, with a temporary folder of its own.
func start(t *testing.T, args ...string) (tool *rig.Process, scratch, report string) {
	t.Helper()
	testkit.NeedRedis(t)
	self, err := os.Executable()
	testkit.Must(t, err)
	scratch = t.TempDir()
	report = filepath.Join(t.TempDir(), "chaos.html")
	tool = &rig.Process{
		Path: self, Args: append(args, "--report", report),
		Env: []string{asTool + "=1", "TMPDIR=" + scratch}, LogPath: filepath.Join(t.TempDir(), "output"),
	}
	testkit.Must(t, tool.Start())
	t.Cleanup(tool.Kill)
	return tool, scratch, report
}

// longContext has a timeout that allows for a dozen processes under the race detector.
func longContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func expectExit(t *testing.T, tool *rig.Process, wanted int, says string) {
	t.Helper()
	if code, err := tool.Wait(longContext(t)); err != nil || code != wanted || !strings.Contains(tool.Log(), says) {
		t.Fatalf("exit %d (%v), want %d and %q in:\n%s", code, err, wanted, says, tool.Log())
	}
}

func TestCtrlCLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	tool, scratch, _ := start(t, "--binary", testkit.Binary(t), "--only", "freeze-follower", "--faults", "1000")
	err := rig.Until(longContext(t), func() error {
		if !strings.Contains(tool.Log(), " s  freeze-follower") {
			return errors.New("no progress yet:\n" + tool.Log())
		}
		return nil
	})
	testkit.Must(t, err)
	tool.Signal(syscall.SIGINT)
	expectExit(t, tool, exitInterrupted, "Interrupted")
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAFailurePrintsItsSeedAndKeepsItsLogs(t *testing.T) {
	t.Parallel()
	tool, scratch, report := start(t, "--binary", "false", "--seed", "77")
	expectExit(t, tool, exitFailed, "seed 77 failed")
	for _, name := range []string{"n1.log", "history.json"} {
		if kept, _ := filepath.Glob(filepath.Join(scratch, "*", name)); len(kept) != 1 {
			t.Errorf("%s was not kept", name)
		}
	}
	if page, _ := os.ReadFile(report); !strings.Contains(string(page), "could not start the cluster") {
		t.Errorf("the timeline does not give the cause:\n%s", page)
	}
}

func TestAnUnknownKindIsWrongUsage(t *testing.T) {
	t.Parallel()
	tool, _, _ := start(t, "--only", "meteor")
	expectExit(t, tool, exitUsage, "kill-leader")
}

func TestAFailedSeedDoesNotStopTheNext(t *testing.T) {
	t.Parallel()
	tool, _, report := start(t, "--binary", "false", "--seed", "5", "--runs", "2")
	expectExit(t, tool, exitFailed, "Seeds 5 to 6 had")
	for _, seed := range []string{"5", "6"} {
		_, err := os.Stat(strings.Replace(report, ".html", "-"+seed+".html", 1))
		if err != nil || !strings.Contains(tool.Log(), "seed "+seed+" failed") {
			t.Errorf("seed %s has no timeline (%v), or is not named in:\n%s", seed, err, tool.Log())
		}
	}
}

func TestRunsAreAddedUp(t *testing.T) {
	t.Parallel()
	total := summary{seeds: []uint64{3, 4}}
	h := &history.History{Faults: []history.Fault{
		{Span: history.Span{Start: 0, End: 2}}, {Span: history.Span{Start: 1, End: 3}}, {Span: history.Span{Start: 4, End: 5}},
	}}
	total.add(h, []history.Finding{{Guarantee: history.MemoryReturns, Judged: 1_000_000, Explained: 1}})
	total.add(h, []history.Finding{{Guarantee: history.MemoryReturns, Judged: 2005, Violations: 7, Explained: 2}})
	want := `Seeds 3 to 4 had 6 faults in 2 minutes, and 4 of them overlapped another.

| Guarantee | Judged | Violations | Explained |
|---|---|---|---|
| Memory comes back down | 1,002,005 | 7 | 3 |
`
	if got := total.markdown(2 * time.Minute); got != want {
		t.Errorf("got:\n%s", got)
	}
}

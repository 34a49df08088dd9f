package demo

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/examples"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

// outage plays the demo, and returns what it says from the outage on.
func outage(t *testing.T) string {
	t.Helper()
	var story strings.Builder
	err := Run(testkit.Context(t), "", func(line Line) {
		if line.Wanted != "" {
			t.Errorf("wrong: %+v", line)
		}
		if strings.HasPrefix(line.Scene, "The store goes away") {
			fmt.Fprintf(&story, "%s: %s\n", line.Did, line.Got)
		}
	})
	testkit.Must(t, err)
	return story.String()
}

func wantInOrder(t *testing.T, story string, parts ...string) {
	t.Helper()
	rest := story
	for _, part := range parts {
		var found bool
		_, rest, found = strings.Cut(rest, part)
		if !found {
			t.Fatalf("%q is missing, or out of order:\n%s", part, story)
		}
	}
}

func TestOutageKillsRealRedis(t *testing.T) {
	t.Parallel()
	testkit.NeedRedis(t)
	wantInOrder(t, outage(t), "kills its redis-server", "10 accepted, 0 refused", "rate_limited", "starts it again, empty", "moved", "rate_limited")
}

func TestOutageNeedsNothingInstalled(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("REDIS_SERVER", "")
	wantInOrder(t, outage(t), "cuts the shards' connections", "10 accepted, 0 refused", "rate_limited", "restores", "moved", "rate_limited")
}

func TestWrongAnswerFailsTheDemo(t *testing.T) {
	t.Parallel()
	var wrong []Line
	ctx := testkit.Context(t)
	s := &runner{show: func(line Line) {
		if line.Wanted != "" {
			wrong = append(wrong, line)
		}
	}}
	defer s.close()
	testkit.Must(t, s.start(ctx, t.TempDir(), node.Config{
		Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler), SharedStore: connstate.NewMemory(connstate.Config{}),
	}))

	// A cluster that lets players reach much further than the manifest says.
	manifest, err := registry.ParseManifest(examples.MyMod())
	testkit.Must(t, err)
	manifest.Modules[0].RPCs[1].MaxDistance = 100
	_, err = s.eu.Apply(ctx, manifest, registry.ApplyOptions{})
	testkit.Must(t, err)

	err = s.play(ctx)
	if !errors.Is(err, ErrWrong) || !slices.ContainsFunc(wrong, func(line Line) bool { return line.Got == "accepted" && line.Wanted == "too_far" }) {
		t.Errorf("got %v, with these wrong lines: %+v", err, wrong)
	}
}

package demo

import (
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/examples"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/testkit"
	"github.com/shardwarden/shardwarden/registry"
)

// The demo that goes right is run through the command, in cmd/shardwarden.
func TestWrongAnswerFailsTheDemo(t *testing.T) {
	var wrong []Line
	s, ctx := &stage{show: func(line Line) {
		if line.Wanted != "" {
			wrong = append(wrong, line)
		}
	}}, testkit.Context(t)
	defer s.strike()
	testkit.Must(t, s.build(ctx, t.TempDir(), node.Config{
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

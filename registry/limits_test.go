package registry_test

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/registry"
)

func manifestOf(modules ...registry.Module) registry.Manifest {
	return registry.Manifest{Modules: modules}
}

func mustApply(t testing.TB, view *registry.Registry, modules ...registry.Module) *registry.Registry {
	t.Helper()
	next, _, err := view.Apply(manifestOf(modules...), registry.ApplyOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return next
}

// wantRefusal checks the last conflict of err, and returns them all.
func wantRefusal(t *testing.T, err error, code registry.Code, text string) []registry.Conflict {
	t.Helper()
	refusal, ok := errors.AsType[*registry.Refusal](err)
	if !ok {
		t.Fatalf("got %v, want a refusal", err)
	}
	if last := refusal.Conflicts[len(refusal.Conflicts)-1]; last.Code != code || !strings.Contains(last.Message, text) {
		t.Fatalf("got %v, want %s with %q", last, code, text)
	}
	return refusal.Conflicts
}

func TestCountLimits(t *testing.T) {
	for what, c := range map[string]struct {
		limit    int32
		oneShort *registry.Registry
		item     func(n int32) registry.Module
	}{
		"definitions": {200_000, registry.New().Padded(199_999, 0, 0), func(n int32) registry.Module {
			return registry.Module{Name: "M", Range: &registry.Range{Min: 1, Max: 1e6}, RPCs: []registry.Definition{
				{Name: strconv.Itoa(int(n)), ID: n, Direction: registry.ServerToClient},
			}}
		}},
		"modules": {20_000, registry.New().Padded(0, 19_999-9, 0), func(n int32) registry.Module {
			return registry.Module{Name: strconv.Itoa(int(n)), Range: &registry.Range{Min: n, Max: n}}
		}},
		"reserved ids": {200_000, registry.New().Padded(0, 0, 199_999), func(n int32) registry.Module {
			return registry.Module{Name: "M", ReservedIDs: []int32{n}}
		}},
	} {
		t.Run(what, func(t *testing.T) {
			full := mustApply(t, c.oneShort, c.item(1))
			mustApply(t, full, c.item(1)) // a shard that restarts is not refused

			_, _, err := full.Apply(manifestOf(c.item(2)), registry.ApplyOptions{})
			wantRefusal(t, err, registry.LimitExceeded, fmt.Sprintf("%d %s; the limit is %d", c.limit+1, what, c.limit))
		})
	}
}

// JSON can spell none of these, so no transcript holds them.
func TestValuesWithoutJSONFormAreRefused(t *testing.T) {
	for text, def := range map[string]registry.Definition{
		"is NaN":                  {Name: "A", MaxDistance: math.NaN()},
		"is +Inf":                 {Name: "A", MaxDistance: math.Inf(1)},
		"name is not valid UTF-8": {Name: "\xff"},
	} {
		def.ID, def.Direction = 18069000, registry.ClientToServer
		_, _, err := registry.New().Apply(manifestOf(registry.Module{Name: "RaG_Core", RPCs: []registry.Definition{def}}), registry.ApplyOptions{})
		wantRefusal(t, err, registry.InvalidArgument, text)
	}
}

func TestRefusalIsBounded(t *testing.T) {
	_, _, err := registry.New().Apply(manifestOf(make([]registry.Module, 30_000)...), registry.ApplyOptions{})
	if listed := wantRefusal(t, err, registry.InvalidArgument, "only the first 10000 conflicts"); len(listed) != 10_001 {
		t.Errorf("%d conflicts are listed", len(listed))
	}
	if text := err.Error(); len(text) > 1000 || !strings.HasSuffix(text, " more") {
		t.Errorf("the message is %q", text)
	}
}

func TestCheckText(t *testing.T) {
	if err := registry.CheckText("identity", strings.Repeat("é", 128)); err != nil {
		t.Error(err)
	}
	wantRefusal(t, registry.CheckText("identity", strings.Repeat("x", 257)), registry.LimitExceeded, "identity is 257 bytes; the limit is 256")
	wantRefusal(t, registry.CheckText("shard", "\xc3"), registry.InvalidArgument, "shard is not valid UTF-8")
}

func TestABadByteIsFoundAnywhereInAnyText(t *testing.T) {
	for length := 1; length <= 26; length++ {
		for at := range length {
			text := strings.Repeat("a", at) + "\xff" + strings.Repeat("a", length-at-1)
			for _, call := range []registry.Call{
				{CallID: text}, {Sender: registry.Sender{Identity: text}}, {Sender: registry.Sender{Player: registry.Player{Identity: text}}},
				{Target: registry.Target{ID: text}}, {Target: registry.Target{Owner: text}}, {Target: registry.Target{Kinds: []string{"ok", text}}},
			} {
				if ruling := registry.Judge(nil, &call); ruling.Reason != registry.InvalidCall {
					t.Errorf("%+v is %s", call, ruling.Reason)
				}
			}
		}
	}
}

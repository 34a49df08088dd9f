package registry_test

import (
	"testing"

	"github.com/shardwarden/shardwarden/registry"
)

func TestNamedAllowsDotsInModuleAndRPCNames(t *testing.T) {
	t.Parallel()
	view, _, err := registry.New().Apply(registry.Manifest{Modules: []registry.Module{{
		Name: "com.example", Range: &registry.Range{Min: 1, Max: 9},
		RPCs: []registry.Definition{{Name: "Door.Open", ID: 3, Direction: registry.ClientToServer}},
	}}}, registry.ApplyOptions{})
	if err != nil {
		t.Fatal(err)
	}
	for name, found := range map[string]bool{"com.example.Door.Open": true, "com.example.Door": false, "Door.Open": false, ".": false, "": false} {
		if def := view.Named(name); (def != nil) != found || (found && def.ID != 3) {
			t.Errorf("%q names %v", name, def)
		}
	}
}

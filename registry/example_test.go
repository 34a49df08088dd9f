package registry_test

import (
	"fmt"
	"log"

	"github.com/shardwarden/shardwarden/registry"
)

func ExampleRegistry_Apply() {
	manifest, err := registry.ParseManifest([]byte(`
modules:
  - name: MyMod
    range: {min: 18069050, max: 18069099}
`))
	if err != nil {
		log.Fatal(err)
	}
	_, _, err = registry.New().Apply(manifest, registry.ApplyOptions{})
	fmt.Println(err)
	// Output: MyMod: range 18069050-18069099 overlaps 18069000-18069099 of RaG_Core
}

func ExampleJudge() {
	interact := &registry.Definition{
		Module: "MyMod", Name: "Interact", ID: 24173002, Direction: registry.ClientToServer, MaxDistance: 3,
	}
	ruling := registry.Judge(interact, &registry.Call{
		RPCID:  24173002,
		Sender: registry.Sender{Identity: "p1", Player: registry.Player{Position: registry.At(10, 0, 10)}},
		Target: registry.Target{ID: "crate-7", Position: registry.At(13, 0, 14)},
	})
	fmt.Println(ruling.Reason)
	fmt.Println(ruling.Message())
	// Output:
	// too_far
	// MyMod.Interact: distance 5 is above max_distance 3
}

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/testkit"
	"github.com/shardwarden/shardwarden/internal/testkit/testnode"
)

func TestRunsTwiceAlike(t *testing.T) {
	const story = `alice connects: new
alice gets MyMod's config
alice interacts from 40 m: too_far: MyMod.Interact: distance 40 is above max_distance 3
alice interacts from 2 m: accepted
alice disconnects: cleared
`
	address := testnode.Start(t, node.Config{}).Address()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	testkit.Must(t, err)
	defer output.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = output
	for range 2 {
		testkit.Must(t, run(testkit.Context(t), address))
	}
	if got, err := os.ReadFile(output.Name()); string(got) != story+story {
		t.Errorf("got (%v):\n%s", err, got)
	}
}

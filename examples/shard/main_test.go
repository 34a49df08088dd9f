package main

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestThreeShotsPassOnEachOfTwoRuns(t *testing.T) {
	expected := regexp.MustCompile(`^(alice fires: arriving.*\n)*alice fires: accepted\n((alice fires: rate_limited.*\n)*alice fires: accepted\n){2}$`)
	// Two intervals, less the tolerance.
	const shortest = 170 * time.Millisecond
	address := testnode.Start(t, node.Config{}).Address()
	for range 2 {
		started := time.Now()
		output := outputOf(t, func() error { return run(testkit.Context(t), address) })
		took := time.Since(started)
		if !expected.Match(output) || took < shortest {
			t.Errorf("got, in %v:\n%s", took, output)
		}
	}
}

func outputOf(t *testing.T, program func() error) []byte {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "output"))
	testkit.Must(t, err)
	defer file.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = file
	testkit.Must(t, program())
	output, err := os.ReadFile(file.Name())
	testkit.Must(t, err)
	return output
}

package operations

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// See testdata/README.md before changing anything here.
func TestFormat1StaysReadable(t *testing.T) {
	t.Parallel()
	// The registry that the fixtures hold, built by this version.
	manifest, err := filepath.Abs("testdata/format-1.yaml")
	must(t, err)
	current := testkit.Node(t, "current")
	succeeds(t, "apply", manifest, "--server", current.Address())
	want := fingerprint(t, current)

	t.Run("data folder", func(t *testing.T) {
		archive, err := zip.OpenReader("testdata/format-1-folder.zip")
		must(t, err)
		defer func() { must(t, archive.Close()) }()
		// With the address that the folder records, the node has no old one to call.
		node := testkit.NewNode(t, "n1", "--advertise", "format-1.invalid:7400")
		must(t, os.CopyFS(node.DataDir, archive))
		up(t, node)
		equal(t, "the registry", fingerprint(t, node), want)
		equal(t, "the members", members(t, node), "n1@format-1.invalid:7400")
		register(t, node, 1)
	})

	t.Run("backup", func(t *testing.T) {
		file, err := filepath.Abs("testdata/format-1.backup")
		must(t, err)
		contains(t, succeeds(t, "backup", "inspect", file), "format 1,", want)
		node := testkit.Node(t, "n1")
		succeeds(t, "restore", file, "--server", node.Address())
		equal(t, "the registry", fingerprint(t, node), want)
	})
}

package deploy

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// It builds only for this machine's platform, because any other would compile everything
// again. It is not parallel, so that the test of the image finds the build cache filled.
func TestDistBuildsAnArchiveAndRemovesOlderOnes(t *testing.T) {
	dist := t.TempDir()
	name := "shardwarden_v9.8.7_linux_" + runtime.GOARCH
	write(t, filepath.Join(dist, "shardwarden_v1.0.0_linux_amd64.tar.gz"), "an older build")
	run(t, []string{"DIST=" + dist, "VERSION=v9.8.7", "PLATFORMS=linux/" + runtime.GOARCH}, "../scripts/dist")
	if files := glob(t, filepath.Join(dist, "*")); len(files) != 2 {
		t.Errorf("want one archive and its checksum, got %q", files)
	}
	run(t, []string{"DIST=" + dist}, "sh", "-ec", `cd "$DIST"; sha256sum --check SHA256SUMS; tar -xzf *.tar.gz`)

	if version := run(t, nil, filepath.Join(dist, name, "shardwarden"), "version"); !strings.HasPrefix(version, "shardwarden v9.8.7 ") {
		t.Error(version)
	}
	for _, file := range []string{"LICENSE", "README.md", "examples/mymod.yaml", unitFile} {
		glob(t, filepath.Join(dist, name, file))
	}
}

func TestDistRefusesBadInput(t *testing.T) {
	t.Parallel()
	for variable, wanted := range map[string]string{"VERSION=v1 beta": "VERSION may hold only", "PLATFORMS=macos/arm64": "PLATFORMS has macos/arm64"} {
		if output, err := attempt(t, []string{"DIST=" + t.TempDir(), variable}, "../scripts/dist"); err == nil || !strings.Contains(output, wanted) {
			t.Errorf("%s: %v: %s", variable, err, output)
		}
	}
}

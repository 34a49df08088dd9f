package csharp

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

// Unity ignores an asset of a fetched package that has no .meta file.
func TestEveryAssetHasAMetaFile(t *testing.T) {
	guid := regexp.MustCompile(`(?m)^guid: [0-9a-f]{32}$`)
	owners := map[string]string{}
	testkit.Must(t, fs.WalkDir(os.DirFS(packageRoot), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		if entry.IsDir() && strings.HasSuffix(name, "~") {
			return fs.SkipDir // Unity ignores these folders
		}
		path := filepath.Join(packageRoot, name)
		if asset, isMeta := strings.CutSuffix(path, ".meta"); isMeta {
			_, err = os.Stat(asset)
			return err
		}
		if _, err := os.Stat(path + ".meta"); err != nil && *update {
			testkit.Must(t, os.WriteFile(path+".meta", newMeta(name, entry.IsDir()), 0o644))
		}
		meta, err := os.ReadFile(path + ".meta")
		id := string(guid.Find(meta))
		if id == "" || owners[id] != "" {
			t.Errorf("%s has no guid of its own (%v); run this test with -update", name, cmp.Or(err, fmt.Errorf("see %s", owners[id])))
		}
		owners[id] = name
		return nil
	}))
}

func newMeta(name string, folder bool) []byte {
	sum := sha256.Sum256([]byte("com.shardwarden.client/" + name))
	meta := fmt.Appendf(nil, "fileFormatVersion: 2\nguid: %x\n", sum[:16])
	if folder {
		meta = append(meta, "folderAsset: yes\n"...)
	}
	return meta
}

func TestRuntimeUsesNothingThatIL2CPPLacks(t *testing.T) {
	banned := regexp.MustCompile(`System\.Reflection|Linq\.Expressions|\bActivator\b|\bdynamic\b|DynamicInvoke|MakeGeneric|\.Get(Method|Field|Propert)`)
	sources, _ := filepath.Glob(filepath.Join(packageRoot, "Runtime", "*.cs"))
	nested, _ := filepath.Glob(filepath.Join(packageRoot, "Runtime", "*", "*.cs"))
	if len(sources) == 0 || len(nested) == 0 {
		t.Fatal("there are no sources")
	}
	for _, path := range append(sources, nested...) {
		text, err := os.ReadFile(path)
		testkit.Must(t, err)
		if found := banned.Find(text); found != nil {
			t.Errorf("%s uses %s", path, found)
		}
	}
}

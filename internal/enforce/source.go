package enforce

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	maxFileBytes  = 16 << 20
	maxTotalBytes = 128 << 20
	maxFiles      = 100_000
)

// A file is a script, or a config.cpp.
type file struct {
	path string
	data []byte
	// layer is 1 for 1_Core to 5 for 5_Mission, and 0 outside such a folder.
	layer int
	// included files only lend their names.
	included bool
	// skipped are the blocks that the preprocessor left out.
	skipped []block
}

func isConfig(path string) bool {
	return strings.EqualFold(filepath.Base(path), "config.cpp")
}

var layerFolder = regexp.MustCompile(`(?i)(?:^|/)([1-5])_(?:core|gamelib|game|world|mission)/`)

func newFile(path string, data []byte, included bool) *file {
	f := &file{path: path, data: data, included: included}
	if match := layerFolder.FindStringSubmatch(filepath.ToSlash(path)); match != nil {
		f.layer = int(match[1][0] - '0')
	}
	return f
}

// inLoadOrder sorts as the engine compiles: by layer, and a mod after those
// that it builds on.
func inLoadOrder(files []*file) {
	rank := func(f *file) int {
		switch {
		case isConfig(f.path):
			return -1
		case f.included:
			return 2 * f.layer
		default:
			return 2*f.layer + 1
		}
	}
	slices.SortStableFunc(files, func(a, b *file) int { return cmp.Compare(rank(a), rank(b)) })
}

// A shelf collects the files of several folders, each once.
type shelf struct {
	files []*file
	seen  map[string]bool
	bytes int
}

// add reads the scripts under root, which may be one file. It follows links.
func (s *shelf) add(root string, included bool) error {
	info, err := os.Stat(root)
	if err != nil {
		if _, linkErr := os.Readlink(root); linkErr == nil && !hasWantedName(root) {
			return nil // a broken link, and not to a script
		}
		return err
	}
	if !info.IsDir() && (!info.Mode().IsRegular() || !hasWantedName(root)) {
		return nil
	}
	resolved, err := filepath.Abs(root)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil || s.seen[resolved] {
		return err
	}
	if s.seen[resolved] = true; len(s.seen) > maxFiles {
		return fmt.Errorf("%s: past the limit of %d scripts and folders", root, maxFiles)
	}
	if !info.IsDir() {
		return s.read(root, included)
	}
	entries, err := os.ReadDir(root)
	for _, entry := range entries {
		if err == nil && !strings.HasPrefix(entry.Name(), ".") {
			err = s.add(filepath.Join(root, entry.Name()), included)
		}
	}
	return err
}

func hasWantedName(path string) bool {
	return strings.EqualFold(filepath.Ext(path), ".c") || isConfig(path)
}

func (s *shelf) read(path string, included bool) error {
	source, err := os.Open(path) //nolint:gosec // the user's own file
	if err != nil {
		return err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	switch s.bytes += len(data); {
	case err != nil:
		return err
	case len(data) > maxFileBytes:
		return fmt.Errorf("%s: over the limit of %d MiB for one script", path, maxFileBytes>>20)
	case s.bytes > maxTotalBytes:
		return fmt.Errorf("%s: past the limit of %d MiB for all scripts", path, maxTotalBytes>>20)
	}
	s.files = append(s.files, newFile(path, data, included))
	return nil
}

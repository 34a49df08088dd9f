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

// readFolders gives a file to the innermost of the folders that hold it. Any of
// them may be one file.
func readFolders(root string, include []string) ([]*file, error) {
	s := &shelf{seen: map[string]bool{}}
	var folders []string
	for _, folder := range slices.Concat([]string{root}, include) {
		if _, err := os.Stat(folder); err != nil { // for a message with the path as it was typed
			return nil, err
		}
		if fresh, err := s.meet(folder); err != nil {
			return nil, err
		} else if fresh {
			folders = append(folders, folder)
		}
	}
	for i, folder := range folders {
		before := len(s.files)
		if err := s.add(folder, i > 0); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(s.files[before:], func(f *file) bool { return f.included || !isConfig(f.path) }) {
			return nil, fmt.Errorf("%s has no scripts (.c files); a .pbo must be unpacked first", folder)
		}
	}
	return s.files, nil
}

// meet reports whether a file or folder is new, by whatever link it is reached.
func (s *shelf) meet(path string) (fresh bool, err error) {
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil || s.seen[resolved] {
		return false, err
	}
	if s.seen[resolved] = true; len(s.seen) > maxFiles {
		return false, fmt.Errorf("%s: past the limit of %d scripts and folders", path, maxFiles)
	}
	return true, nil
}

// add reads a script, or those in a folder that it has not met. It follows links.
func (s *shelf) add(path string, included bool) error {
	if !isFolder(path) {
		return s.read(path, included)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		inner := filepath.Join(path, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || !hasWantedName(inner) && !isFolder(inner) {
			continue
		}
		fresh, err := s.meet(inner)
		if fresh {
			err = s.add(inner, included)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func hasWantedName(path string) bool {
	return strings.EqualFold(filepath.Ext(path), ".c") || isConfig(path)
}

func (s *shelf) read(path string, included bool) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !hasWantedName(path) {
		return err
	}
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

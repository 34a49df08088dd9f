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
	// included is set for a file that only provides enums and constants.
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

// A collector collects the files of several folders, each once.
type collector struct {
	files []*file
	seen  map[string]bool
	bytes int
}

// readFolders reads the mod's scripts and the included ones. Where those folders are nested,
// a file belongs to the innermost. Each may also be a single file.
func readFolders(root string, include []string) ([]*file, error) {
	c := &collector{seen: map[string]bool{}}
	var folders []string
	for _, folder := range slices.Concat([]string{root}, include) {
		if _, err := os.Stat(folder); err != nil { // for a message with the path as it was typed
			return nil, err
		}
		fresh, err := c.visit(folder)
		if err != nil {
			return nil, err
		}
		if fresh {
			folders = append(folders, folder)
		}
	}
	for i, folder := range folders {
		before := len(c.files)
		if err := c.add(folder, i > 0); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(c.files[before:], func(f *file) bool { return f.included || !isConfig(f.path) }) {
			return nil, fmt.Errorf("%s has no scripts (.c files); a .pbo must be unpacked first", folder)
		}
	}
	return c.files, nil
}

// visit marks a file or folder as seen, and reports whether it is new. It resolves links.
func (c *collector) visit(path string) (fresh bool, err error) {
	resolved, err := filepath.Abs(path)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil || c.seen[resolved] {
		return false, err
	}
	c.seen[resolved] = true
	if len(c.seen) > maxFiles {
		return false, fmt.Errorf("%s: past the limit of %d scripts and folders", path, maxFiles)
	}
	return true, nil
}

// add reads a script, or those in a folder that it has not seen. It follows links.
func (c *collector) add(path string, included bool) error {
	if !isFolder(path) {
		return c.read(path, included)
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
		fresh, err := c.visit(inner)
		if fresh {
			err = c.add(inner, included)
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

func (c *collector) read(path string, included bool) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || !hasWantedName(path) {
		return err
	}
	source, err := os.Open(path) //nolint:gosec // the user's own file
	if err != nil {
		return err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	if err != nil {
		return err
	}
	c.bytes += len(data)
	switch {
	case len(data) > maxFileBytes:
		return fmt.Errorf("%s: over the limit of %d MiB for one script", path, maxFileBytes>>20)
	case c.bytes > maxTotalBytes:
		return fmt.Errorf("%s: past the limit of %d MiB for all scripts", path, maxTotalBytes>>20)
	}
	c.files = append(c.files, newFile(path, data, included))
	return nil
}

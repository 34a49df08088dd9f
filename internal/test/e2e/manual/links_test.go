package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/test/testkit"
)

var (
	link    = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub leaves these characters out of a heading's anchor.
	notInAnchor = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	t.Parallel()
	checked := 0
	for _, page := range markdownFiles(t) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target := match[1]
			if strings.Contains(target, "://") {
				continue
			}
			checked++
			if err := follow(t, page, target); err != nil {
				t.Errorf("%s links to %s: %v", page, target, err)
			}
		}
	}
	if checked == 0 {
		t.Error("found no links")
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	t.Parallel()
	readme := read(t, filepath.Join(testkit.Root(), "README.md"))
	pages, err := fs.Glob(os.DirFS(testkit.Root()), "docs/*.md")
	testkit.Must(t, err)
	for _, page := range pages {
		if !strings.Contains(readme, "]("+page+")") {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}

// follow returns an error unless the file and the heading that target names exist.
func follow(t *testing.T, page, target string) error {
	t.Helper()
	file, anchor, _ := strings.Cut(target, "#")
	path := page
	if file != "" {
		path = filepath.Join(filepath.Dir(page), file)
	}
	if _, err := os.Stat(path); err != nil {
		return err
	}
	if anchor == "" {
		return nil
	}
	for _, match := range heading.FindAllStringSubmatch(prose(t, path), -1) {
		title := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
		if strings.ReplaceAll(title, " ", "-") == anchor {
			return nil
		}
	}
	return fmt.Errorf("no heading has the anchor %q", anchor)
}

// prose returns a page without its code blocks, in which # starts a comment.
func prose(t *testing.T, path string) string {
	t.Helper()
	return codeBlock.ReplaceAllString(read(t, path), "")
}

// markdownFiles lists the project's pages, without those of downloaded tools and build output.
func markdownFiles(t *testing.T) []string {
	t.Helper()
	var pages []string
	err := filepath.WalkDir(testkit.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		switch entry.Name() {
		case ".git", ".tools", "node_modules", "bin", "dist":
			if entry.IsDir() {
				return filepath.SkipDir
			}
		}
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return nil
	})
	testkit.Must(t, err)
	return pages
}

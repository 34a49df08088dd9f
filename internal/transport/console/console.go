// Package console holds the web console: a page that uses only the public
// HTTP API. Its files are served as they are written, with no build
// step, and hold no data, so they need no token.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

//go:embed assets
var assets embed.FS

// Names in the page come from players and mods. If one is ever parsed as markup,
// this policy keeps it from running scripts or sending data anywhere.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Package mime would let the system's settings override these.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

type file struct {
	contentType, etag string
	content           []byte
}

// File returns the handler of a URL's path, or nil: "/" is the page, and the other
// files are under "/console/".
func File(urlPath string) http.Handler { return files()[urlPath] }

var files = sync.OnceValue(func() map[string]http.Handler {
	table := map[string]http.Handler{}
	err := fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, err error) error {
		contentType, served := contentTypes[path.Ext(name)]
		if err != nil || entry.IsDir() || !served {
			return err
		}
		urlPath := "/console" + strings.TrimPrefix(name, "assets")
		if entry.Name() == "index.html" {
			urlPath = "/"
		}
		content, err := assets.ReadFile(name)
		table[urlPath] = file{contentType, fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)), content}
		return err
	})
	if err != nil {
		panic("console: the embedded files cannot be read: " + err.Error())
	}
	return table
})

func (f file) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Type", f.contentType)
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// A browser revalidates each time, so it never mixes the files of two versions.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", f.etag)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.content))
}

package transport_test

import (
	"net/http"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

// The tests that need a browser are in the folder browser.
func TestNodeServesTheConsole(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()

	t.Run("every file that the page refers to, with a content security policy", func(t *testing.T) {
		reference := regexp.MustCompile(`(?:href=|src=|from )"([^"]+)"`)
		types := map[string]string{"": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
		seen := map[string]bool{}
		var visit func(string)
		visit = func(name string) {
			if seen[name] {
				return
			}
			seen[name] = true
			reply := testnode.Get(t, address, name).Want(t, http.StatusOK)
			policy := reply.Header.Get("Content-Security-Policy")
			if !strings.HasPrefix(reply.Header.Get("Content-Type"), types[path.Ext(name)]) || !strings.HasPrefix(policy, "default-src 'none'") ||
				!strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
				t.Errorf("%s has the headers %v", name, reply.Header)
			}
			for _, found := range reference.FindAllStringSubmatch(reply.Body, -1) {
				if !strings.Contains(found[1], " ") && path.Ext(found[1]) != "" {
					visit(path.Join(path.Dir(name), found[1]))
				}
			}
		}
		visit("/")
		if !seen["/console/views/player.js"] {
			t.Errorf("the page leads only to %v", seen)
		}
	})

	t.Run("a file that the browser has is not sent again", func(t *testing.T) {
		cached := http.Header{"If-None-Match": {testnode.Get(t, address, "/").Header.Get("ETag")}}
		testnode.Send(t, http.MethodGet, address, "/", "", cached).Want(t, http.StatusNotModified)
		testnode.Send(t, http.MethodGet, address, "/console/app.js", "", cached).Want(t, http.StatusOK)
	})

	t.Run("and nothing else", func(t *testing.T) {
		for _, other := range []string{"/v1/", "/console", "/console/", "/console/core", "/console/index.html", "/console/../console.go", "/app.js"} {
			testnode.Get(t, address, other).Want(t, http.StatusNotFound, "error.code", "not_found")
		}
		testnode.Post(t, address, "/", "").Want(t, http.StatusMethodNotAllowed)
		testnode.Send(t, http.MethodGet, address, "/", "", http.Header{"Host": {"other.example"}}).Want(t, http.StatusForbidden)
	})
}

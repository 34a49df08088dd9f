package security

import (
	"net/http"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/internal/transport/httpapi"
)

func TestAWebPageCannotUseANode(t *testing.T) {
	t.Parallel()
	config := node.Config{AllowedHosts: []string{"Warden.example.net"}}
	open, secure := testnode.Start(t, config).Address(), startMembers(t, 1, config)[0]
	for _, c := range []struct {
		host, origin string
		open, secure int
	}{
		{"127.0.0.1:7400", "", 200, 200},
		{"localhost:7400", "http://localhost:7400", 200, 200},
		{"[::1]:7400", "http://[::1]:7400", 200, 200},
		{"warden.example.net.:7400", "", 200, 200},
		{"127.0.0.1:7400", "https://warden.example.net", 200, 200}, // through a proxy
		{"127.0.0.1:7400", "https://evil.example", 403, 403},
		{"127.0.0.1:7400", "http://127.0.0.1:8080", 403, 403},
		{"127.0.0.1:7400", "http://127.0.0.1", 403, 403},
		{"127.0.0.1:7400", "http://warden.example.net:8080", 403, 403},
		{"127.0.0.1:7400", "null", 403, 403},
		{"evil.example:7400", "", 403, 200},
		{"evil.example:7400", "http://evil.example:7400", 403, 200},
		{"localhost.evil.example", "", 403, 200},
	} {
		header := bearer(secure.AdminToken)
		header.Set("Host", c.host)
		if c.origin != "" {
			header.Set("Origin", c.origin)
		}
		for address, want := range map[string]int{open: c.open, secure.Address(): c.secure} {
			if reply := testnode.Send(t, http.MethodPost, address, "/v1/missions/finish", `{"all": true}`, header); reply.Status != want {
				t.Errorf("%+v, with tokens %v: got %d, want %d", c, address != open, reply.Status, want)
			}
		}
	}
	for _, path := range httpapi.Paths() {
		testnode.Send(t, http.MethodGet, open, path, "", http.Header{"Host": {"evil.example"}}).Want(t, http.StatusForbidden)
	}
}

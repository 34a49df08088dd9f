package browser

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
)

func TestBehindAProxyThatIsSlowAndThenFails(t *testing.T) {
	t.Parallel()
	address := testnode.Start(t, node.Config{}).Address()
	apply(t, address, shop(1, 200))
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	var failing atomic.Bool
	held := make(chan struct{})
	proxy := httptest.NewServer(http.StripPrefix("/warden", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v1/rpcs/search" {
			<-held
		}
		if failing.Load() {
			http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
		} else {
			forward.ServeHTTP(w, r)
		}
	})))
	t.Cleanup(proxy.Close)
	release := sync.OnceFunc(func() { close(held) })
	defer release()

	p := open(t, strings.TrimPrefix(proxy.URL, "http://")+"/warden", "registry")
	p.see(".map", "Shop")
	p.await(`document.querySelector(%s)`, panel("Definitions")+" [aria-label=Loading]")
	p.checkLayout("loading")
	release()
	p.see(panel("Definitions"), "Buy")

	failing.Store(true)
	p.see(".banner", "n1 does not answer")
	p.see(".outdated", "Shop 1000–1099")
	p.visit("shards")
	p.see("main", "Waiting for the node")
	failing.Store(false)
	p.see("main", "No shard has called yet")
	p.seeNo(".banner")
}

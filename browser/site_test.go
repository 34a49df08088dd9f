package browser

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/node"
	"github.com/shardwarden/shardwarden/internal/test/rig"
	"github.com/shardwarden/shardwarden/internal/test/testkit"
	"github.com/shardwarden/shardwarden/internal/test/testkit/testnode"
	"github.com/shardwarden/shardwarden/registry"
)

// The RPCs of every site, in module Game. The ids from spareID on are free.
const (
	emoteID, healID, tradeID, trialID = 1, 2, 3, 4
	spareID                           = 100
)

// A site is a node and a Go client on shard eu. The clock of its history stands still
// until the test moves it.
type site struct {
	t              *testing.T
	address, token string
	// console is where a browser finds it.
	console string
	eu      *client.Client
	now     atomic.Int64
}

// onBothSites runs a test on a plain node with its state in memory, and on one as in
// production: with Redis and tokens, and under a path of a proxy that speaks TLS.
func onBothSites(t *testing.T, config node.Config, test func(*site)) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		test(startSite(t, config, ""))
	})
	t.Run("behind TLS", func(t *testing.T) {
		t.Parallel()
		secured, token := withTokens(t, config)
		secured.Redis.URL = testkit.Redis(t).URL()
		s := startSite(t, secured, token)
		s.console = tlsProxy(t, s.address)
		test(s)
	})
}

func withTokens(t *testing.T, config node.Config) (_ node.Config, adminToken string) {
	t.Helper()
	security, err := rig.NewSecurity(t.TempDir())
	testkit.Must(t, err)
	config.SecretFile = security.SecretFile
	config.FirstTokenHash = access.Hash(security.AdminToken)
	return config, security.AdminToken
}

func tlsProxy(t *testing.T, address string) (console string) {
	t.Helper()
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	quiet := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // a browser abandons requests
	forward.ErrorLog = quiet
	proxy := httptest.NewUnstartedServer(http.StripPrefix("/warden", forward))
	proxy.Config.ErrorLog = quiet
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	return proxy.URL + "/warden"
}

func startSite(t *testing.T, config node.Config, token string) *site {
	t.Helper()
	s := &site{t: t, token: token}
	s.now.Store(time.Now().Truncate(time.Minute).Add(12 * time.Second).UnixNano())
	config.History.Now = func() time.Time { return time.Unix(0, s.now.Load()) }
	s.address = testnode.Start(t, config).Address()
	s.console = s.address

	var err error
	s.eu, err = client.New(testkit.Context(t), client.Config{
		Servers: []string{s.address}, Shard: "eu", Token: token, Logger: slog.New(slog.DiscardHandler),
	})
	testkit.Must(t, err)
	t.Cleanup(s.eu.Close)
	const hour = 3_600_000
	s.define(
		registry.Definition{Name: "Emote", ID: emoteID, MaxDistance: 3},
		registry.Definition{Name: "Heal", ID: healID, MaxDistance: 3, MinIntervalMS: hour},
		registry.Definition{Name: "Trade", ID: tradeID, MinIntervalMS: hour, RateScope: registry.ScopeShardTarget},
		registry.Definition{Name: "Trial", ID: trialID, MaxDistance: 3, Shadow: true},
	)
	return s
}

// define adds RPCs from clients to module Game.
func (s *site) define(rpcs ...registry.Definition) {
	s.t.Helper()
	for i := range rpcs {
		rpcs[i].Direction = registry.ClientToServer
	}
	game := registry.Module{Name: "Game", Range: &registry.Range{Min: 1, Max: 999}, RPCs: rpcs}
	_, err := s.eu.Apply(s.t.Context(), registry.Manifest{Modules: []registry.Module{game}}, registry.ApplyOptions{})
	testkit.Must(s.t, err)
}

func (s *site) pass(span time.Duration) { s.now.Add(int64(span)) }

func (s *site) post(path, format string, args ...any) testnode.Reply {
	s.t.Helper()
	header := http.Header{}
	if s.token != "" {
		header.Set("Authorization", "Bearer "+s.token)
	}
	return testnode.Send(s.t, http.MethodPost, s.address, path, fmt.Sprintf(format, args...), header).Want(s.t, http.StatusOK)
}

// calls has the Go client judge that many calls. The reason that is wanted decides their distance.
func (s *site) calls(count int, id int32, identity string, wanted registry.Reason) {
	s.t.Helper()
	distance := 1.0
	if wanted == registry.TooFar || id == trialID {
		distance = 9
	}
	for range count {
		check(s.t, s.eu, id, identity, "t1", distance, wanted)
	}
}

// awaitRecorded waits until the history has that many refusals in all.
func (s *site) awaitRecorded(refused int) {
	s.t.Helper()
	testkit.Eventually(s.t, func() error {
		got := s.post("/v1/verdicts/traffic", `{"window_seconds": 86400}`).Field("total.refused")
		if got != strconv.Itoa(refused) {
			return fmt.Errorf("the history has %s refusals, want %d", got, refused)
		}
		return nil
	})
}

// open loads a view as an admin.
func (s *site) open(view string) *page {
	s.t.Helper()
	p := open(s.t, s.console, view)
	if s.token != "" {
		p.signIn(s.token)
		p.do(chromedp.MouseClickXY(1, 1)) // or the pointer would rest on a chart
	}
	p.await(`document.querySelector(".frame")`)
	return p
}

// joined returns count items that format makes of their numbers, with commas between them.
func joined(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

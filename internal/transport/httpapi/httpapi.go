// Package httpapi is the HTTP endpoint. It serves every operation of package transport
// that has a route, as well as the health probes, the metrics and the console's files.
// net/http runs the requests of each connection on a goroutine of its own.
//
// The API is shaped by what a DayZ script can do: it sends only GET and POST, sets no
// headers, and cannot read the body of a reply unless the status is 200.
package httpapi

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/services"
	"github.com/shardwarden/shardwarden/internal/transport"
	"github.com/shardwarden/shardwarden/internal/transport/console"
	"github.com/shardwarden/shardwarden/internal/transport/gate"
)

// pages names the operation behind each path that is not in shardwarden.proto.
var pages = map[string]string{"/livez": "Livez", "/readyz": "Readyz", "/metrics": "Metrics"}

// Paths lists every path that leads to an operation.
func Paths() []string {
	withoutServices := transport.New(transport.Config{Services: &services.Set{}})
	return slices.Sorted(maps.Keys(routes(withoutServices)))
}

func routes(a *transport.API) map[string]*transport.Operation {
	table := map[string]*transport.Operation{}
	for path, name := range pages {
		table[path] = a.Operation(name)
	}
	for _, op := range a.Operations {
		if op.Route.Path != "" {
			table[op.Route.Path] = op
		}
	}
	return table
}

type peerKey struct{}

// New returns the server of all routes and of the console. Its listener must be a gate.
func New(a *transport.API, names Names, timeouts transport.Timeouts, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler: &handler{api: a, names: names, routes: routes(a), metrics: a.Metrics.Handler()},
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, conn.RemoteAddr())
		},
		ReadHeaderTimeout: timeouts.Handshake,
		ReadTimeout:       timeouts.Request,
		WriteTimeout:      timeouts.Idle,
		IdleTimeout:       timeouts.Idle,
		MaxHeaderBytes:    transport.MaxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}

type handler struct {
	api    *transport.API
	names  Names
	routes map[string]*transport.Operation
	// metrics is shared by all requests, since it bounds the concurrent scrapes.
	metrics http.Handler
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	peer, _ := r.Context().Value(peerKey{}).(*gate.Peer)
	e := &exchange{api: h.api, op: h.route(r.URL.Path), w: w, r: r, peer: peer}
	defer e.returnMemory()
	if err := h.serve(e); err != nil {
		e.sendError(err)
	}
}

// route returns the operation at path, or nil. It allows for the trailing and doubled
// slashes that come from joining a base URL and a route.
func (h *handler) route(path string) *transport.Operation {
	if op, ok := h.routes[path]; ok {
		return op
	}
	segments := strings.FieldsFunc(path, func(letter rune) bool { return letter == '/' })
	return h.routes["/"+strings.Join(segments, "/")]
}

// serve sends a successful reply, or returns an error.
func (h *handler) serve(e *exchange) error {
	if err := h.names.checkBrowser(e.r, h.api.Guard.NeedsTokens); err != nil {
		if e.op != nil {
			h.api.Count(e.op, err)
		}
		return err
	}
	switch {
	case e.op == nil:
		return serveConsole(e)
	case e.op.Method == nil:
		return h.servePage(e)
	default:
		return e.serveOperation()
	}
}

func (h *handler) servePage(e *exchange) error {
	if !isGet(e.r) {
		return e.methodNotAllowed("GET")
	}
	if e.op.Policy.NeedsToken() {
		if _, err := h.api.Authenticate(e.r.Context(), e.op, querySource{e}); err != nil {
			return err
		}
	}
	if e.op.Name == "Metrics" {
		h.metrics.ServeHTTP(e.w, e.r)
		return nil
	}
	if e.op.Name == "Readyz" {
		if err := h.api.Services.Lifecycle.Healthy(); err != nil {
			return err
		}
	}
	e.sendJSON(http.StatusOK, []byte(`{"ok":true}`+"\n"))
	return nil
}

// serveConsole answers every path that leads to no operation.
func serveConsole(e *exchange) error {
	file := console.File(e.r.URL.Path)
	if file == nil {
		return api.Errorf(api.CodeNotFound, "there is no route %.100q", e.r.URL.Path)
	}
	if !isGet(e.r) {
		return e.methodNotAllowed("GET")
	}
	file.ServeHTTP(e.w, e.r)
	return nil
}

//go:build csharp

package csharp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/shardwarden/shardwarden/api"
)

// A front passes HTTP requests on to a node. Unlike a [rig.Proxy], it can fail one
// route and spare the others.
type front struct {
	address string
	node    http.Handler

	mu sync.Mutex
	// faults has refuse, drop (the reply) or hold (the reply) for a route.
	faults map[string]string
	mended chan struct{}
	// held counts the replies that were held since the last reset.
	held int
	// old has the node seem to be one from before local stays.
	old    bool
	bodies map[string][]string
}

// What a node from before local stays does not know.
var (
	newFields       = map[string]string{"shards/heartbeat": "checkpoint", "messages/receive": "mission", "players/connect": "age_ms"}
	checkpointField = regexp.MustCompile(`"checkpoint": ?"[^"]*"`)
)

func newFront(t *testing.T, node string) *front {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: node})
	proxy.ErrorLog = log.New(io.Discard, "", 0) // clients hang up on their long polls
	f := &front{node: proxy, faults: map[string]string{}, mended: make(chan struct{}), bodies: map[string][]string{}}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.address = server.Listener.Addr().String()
	return f
}

func (f *front) obey(order, argument string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch order {
	case "reset":
		clear(f.bodies)
		f.held = 0
	case "held":
		return strconv.Itoa(f.held)
	case "old":
		f.old = true
	case "count":
		route, text, _ := strings.Cut(argument, " ")
		return strconv.Itoa(strings.Count(strings.Join(f.bodies[route], "\n"), text))
	default:
		f.faults[argument] = order
	}
	return ""
}

func (f *front) mend() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.faults)
	f.old = false
	close(f.mended)
	f.mended = make(chan struct{})
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := strings.TrimPrefix(r.URL.Path, "/v1/")
	body, _ := io.ReadAll(r.Body) // the node refuses what is cut short
	r.Body = io.NopCloser(bytes.NewReader(body))
	f.mu.Lock()
	f.bodies[route] = append(f.bodies[route], string(body))
	fault := f.faults[route]
	old := f.old
	f.mu.Unlock()

	if fault == "refuse" {
		fail(w, api.CodeUnavailable, "the front refuses this route")
		return
	}
	if old && refuseAsOldNode(w, route, body) {
		return
	}
	reply := httptest.NewRecorder()
	f.node.ServeHTTP(reply, r)
	if old {
		reply.Body = bytes.NewBuffer(checkpointField.ReplaceAll(reply.Body.Bytes(), []byte(`"other": ""`)))
	}
	f.answer(w, r, route, reply)
}

// answer looks at the faults again, since a long poll may have begun before one.
func (f *front) answer(w http.ResponseWriter, r *http.Request, route string, reply *httptest.ResponseRecorder) {
	f.mu.Lock()
	fault := f.faults[route]
	mended := f.mended
	if fault == "hold" {
		f.held++
	}
	f.mu.Unlock()
	switch fault {
	case "refuse", "drop":
		fail(w, api.CodeUnavailable, "the front has lost the reply")
		return
	case "hold":
		select {
		case <-mended:
		case <-r.Context().Done():
		}
	}
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // the client may have gone
}

func refuseAsOldNode(w http.ResponseWriter, route string, body []byte) bool {
	if route == "shards/sync" || route == "players/batch" {
		fail(w, api.CodeNotFound, "there is no route "+route)
		return true
	}
	var fields map[string]any
	_ = json.Unmarshal(body, &fields) // the node refuses what is not JSON
	if fields[newFields[route]] == nil {
		return false
	}
	fail(w, api.CodeInvalidArgument, fmt.Sprintf("%q is not a known field", newFields[route]))
	return true
}

func fail(w http.ResponseWriter, code, message string) {
	_, _ = fmt.Fprintf(w, `{"ok": false, "error": {"code": %q, "message": %q}}`, code, message) // the client may have gone
}

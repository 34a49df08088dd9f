// Package httpapi is the HTTP door onto the service. It is shaped by what a DayZ
// script can do: only GET and POST, no headers, and no body unless the status is 200.
package httpapi

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

const (
	always200      = "always_200"
	codeWrongVerb  = "method_not_allowed"
	readOperation  = true
	writeOperation = false
)

// A route leaves its reply in the exchange or writes it, or returns an error.
type route struct {
	// operation is its name in package access.
	operation string
	answer    func(*exchange) error
}

func routes(s *service.Service) map[string]route {
	return map[string]route{
		"/v1/ranges/register":         operation(s.RegisterRange, writeOperation),
		"/v1/rpcs/register":           operation(s.RegisterRPC, writeOperation),
		"/v1/rpcs/get":                operation(s.GetRPC, readOperation),
		"/v1/registry/apply":          operation(s.Apply, writeOperation),
		"/v1/registry/dump":           operation(s.Dump, readOperation),
		"/v1/check":                   operation(s.Check, writeOperation),
		"/v1/payload-failures/report": operation(s.ReportPayloadFailure, writeOperation),
		"/v1/players/connect":         operation(s.Connect, writeOperation),
		"/v1/players/disconnect":      operation(s.Disconnect, writeOperation),
		"/v1/players/batch":           operation(s.PlayerBatch, writeOperation),
		"/v1/shards/sync":             operation(s.Sync, writeOperation),
		"/v1/marks/should-send":       operation(s.ShouldSend, readOperation),
		"/v1/marks/mark-sent":         operation(s.MarkSent, writeOperation),
		"/v1/marks/claim":             operation(s.Claim, writeOperation),
		"/v1/marks/release":           operation(s.Release, writeOperation),
		"/v1/missions/finish":         operation(s.FinishMission, writeOperation),
		"/v1/shards/heartbeat":        operation(s.Heartbeat, writeOperation),
		"/v1/ranges/suggest":          operation(s.SuggestRange, readOperation),
		"/v1/ranges/allocate":         operation(s.AllocateRange, writeOperation),
		"/v1/registry/diff":           operation(s.Diff, writeOperation),
		"/v1/registry/handshake":      operation(s.Handshake, writeOperation),
		"/v1/modules/list":            operation(s.ListModules, readOperation),
		"/v1/rpcs/search":             operation(s.SearchRPCs, readOperation),
		"/v1/modules/history":         operation(s.ModuleHistory, readOperation),
		"/v1/modules/roll-back":       operation(s.RollBackModule, writeOperation),
		"/v1/modules/purge":           operation(s.PurgeModule, writeOperation),
		"/v1/messages/send":           operation(s.Send, writeOperation),
		"/v1/messages/receive":        operation(s.Receive, writeOperation),
		"/v1/messages/hand-back":      operation(s.HandBack, writeOperation),
		"/v1/players/get":             operation(s.GetPlayer, readOperation),
		"/v1/players/clear":           operation(s.ClearPlayer, writeOperation),
		"/v1/shards/list":             operation(s.ListShards, readOperation),
		"/v1/verdicts/report":         operation(s.ReportVerdicts, writeOperation),
		"/v1/verdicts/top":            operation(s.Top, readOperation),
		"/v1/verdicts/traffic":        operation(s.Traffic, readOperation),
		"/v1/activity/tail":           operation(s.Tail, readOperation),
		"/v1/cluster/status":          operation(s.ClusterStatus, readOperation),
		"/v1/cluster/remove":          operation(s.RemoveMember, writeOperation),
		"/v1/cluster/step-down":       operation(s.StepDown, writeOperation),
		"/v1/node/diagnose":           operation(s.Diagnose, readOperation),
		"/v1/tokens/create":           operation(s.CreateToken, writeOperation),
		"/v1/tokens/list":             operation(s.ListTokens, readOperation),
		"/v1/tokens/revoke":           operation(s.RevokeToken, writeOperation),
		"/v1/tokens/whoami":           operation(s.Whoami, readOperation),
		"/v1/audit":                   operation(s.Audit, readOperation),
		"/v1/backup":                  {"Backup", backup},
		"/v1/restore":                 {"Restore", restore},
		"/livez":                      page("Livez", probe(func() error { return nil })),
		"/readyz":                     page("Readyz", probe(s.Ready)),
		"/metrics":                    page("Metrics", metrics(s)),
	}
}

// Paths lists every route, for the test that asks each who may use it.
func Paths() []string { return slices.Sorted(maps.Keys(routes(nil))) }

// New returns the handler of all routes and of the console. Its server must listen
// through a gate, and use [WithPeer].
func New(s *service.Service, names Names) http.Handler {
	table := routes(s)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, known := table[r.URL.Path]
		e := &exchange{Service: s, w: w, r: r, operation: route.operation}
		defer e.returnMemory()
		err := names.vet(r, s.NeedsTokens)
		switch {
		case err != nil:
		case known:
			err = route.answer(e)
		default:
			err = consoleFile(e)
		}
		if known && strings.HasPrefix(r.URL.Path, "/v1/") {
			s.CountOperation(route.operation, err)
		}
		if err != nil {
			e.fail(err)
		} else {
			e.succeed()
		}
	})
}

// operation makes a route of a service method. A read also answers GET.
func operation[Request any, In interface {
	*Request
	proto.Message
}, Out proto.Message](method func(context.Context, In) (Out, error), read bool) route {
	name := In(nil).ProtoReflect().Descriptor().Name()
	return route{strings.TrimSuffix(string(name), "Request"), func(e *exchange) error {
		request := In(new(Request))
		ctx, err := e.receive(request, read)
		if err != nil {
			return err
		}
		reply, err := method(ctx, request)
		if err == nil {
			e.reply = wirejson.Reply(reply, nil)
		}
		return err
	}}
}

// page makes a route that takes no fields, and only GET.
func page(operation string, answer func(*exchange) error) route {
	return route{operation, func(e *exchange) error {
		if !isGet(e.r) {
			return e.wrongVerb("GET")
		}
		if err := e.admit(e.headerToken()); err != nil {
			return err
		}
		return answer(e)
	}}
}

func probe(check func() error) func(*exchange) error {
	return func(e *exchange) error {
		e.reply = []byte(`{"ok":true}` + "\n")
		return check()
	}
}

// metrics keeps one handler, since that is what bounds the scrapes under way.
func metrics(s *service.Service) func(*exchange) error {
	handler := sync.OnceValue(func() http.Handler { return s.Metrics.Handler() })
	return func(e *exchange) error {
		handler().ServeHTTP(e.w, e.r)
		return nil
	}
}

func statusOf(code string) int {
	switch code {
	case api.CodeInvalidArgument:
		return http.StatusBadRequest
	case api.CodeUnauthenticated:
		return http.StatusUnauthorized
	case api.CodePermissionDenied:
		return http.StatusForbidden
	case api.CodeNotFound:
		return http.StatusNotFound
	case codeWrongVerb:
		return http.StatusMethodNotAllowed
	case api.CodeLimitExceeded:
		return http.StatusRequestEntityTooLarge
	case api.CodeUnavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusConflict
	}
}

// Package httpapi is the HTTP door onto the service. It is shaped by what a DayZ
// script can do: only GET and POST, no headers, and no body unless the status is 200.
package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	always200      = "always_200"
	codeWrongVerb  = "method_not_allowed"
	readOperation  = true
	writeOperation = false
)

// A route answers one request with a message or an error.
type route func(http.ResponseWriter, *http.Request) (proto.Message, error)

// New returns the handler of all routes.
func New(s *service.Service) http.Handler {
	mux := http.NewServeMux()
	for path, answer := range map[string]route{
		"/v1/ranges/register":         operation(s.RegisterRange, writeOperation),
		"/v1/rpcs/register":           operation(s.RegisterRPC, writeOperation),
		"/v1/rpcs/get":                operation(s.GetRPC, readOperation),
		"/v1/registry/apply":          operation(s.Apply, writeOperation),
		"/v1/registry/dump":           operation(s.Dump, readOperation),
		"/v1/check":                   operation(s.Check, writeOperation),
		"/v1/payload-failures/report": operation(s.ReportPayloadFailure, writeOperation),
		"/v1/players/connect":         operation(s.Connect, writeOperation),
		"/v1/players/disconnect":      operation(s.Disconnect, writeOperation),
		"/v1/marks/should-send":       operation(s.ShouldSend, readOperation),
		"/v1/marks/mark-sent":         operation(s.MarkSent, writeOperation),
		"/v1/marks/claim":             operation(s.Claim, writeOperation),
		"/v1/marks/release":           operation(s.Release, writeOperation),
		"/v1/missions/finish":         operation(s.FinishMission, writeOperation),
		"/v1/shards/heartbeat":        operation(s.Heartbeat, writeOperation),
		"/v1/cluster/status":          operation(s.ClusterStatus, readOperation),
		"/v1/cluster/remove":          operation(s.RemoveMember, writeOperation),
		"/v1/cluster/step-down":       operation(s.StepDown, writeOperation),
		"/v1/node/diagnose":           operation(s.Diagnose, readOperation),
		"/v1/restore":                 restore(s),
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			reply, err := answer(w, r)
			s.Count(reply, err)
			respond(w, r, reply, err)
		})
	}
	mux.Handle("/v1/backup", backup(s))
	mux.Handle("/livez", getOnly(probe(func() error { return nil })))
	mux.Handle("/readyz", getOnly(probe(s.Ready)))
	mux.Handle("/metrics", getOnly(s.Metrics.Handler()))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		respond(w, r, nil, api.Errorf(api.CodeNotFound, "there is no route %.100q", r.URL.Path))
	})
	return mux
}

// operation makes a route of a service method. A read also answers GET.
func operation[Request any, In interface {
	*Request
	proto.Message
}, Out proto.Message](method func(context.Context, In) (Out, error), read bool) route {
	return func(w http.ResponseWriter, r *http.Request) (proto.Message, error) {
		request := In(new(Request))
		if err := decode(w, r, request, read); err != nil {
			var none Out
			return none, err
		}
		return method(r.Context(), request)
	}
}

func decode(w http.ResponseWriter, r *http.Request, request proto.Message, read bool) error {
	query, err := queryOf(r)
	switch {
	case err != nil:
		return err
	case read && isGet(r):
		return wirejson.DecodeQuery(query, request)
	case r.Method != http.MethodPost && read:
		return wrongVerb(w, r, "GET, POST")
	case r.Method != http.MethodPost:
		return wrongVerb(w, r, "POST")
	}
	for name := range query {
		// To ignore ?dry_run=1 would do what the caller meant to avoid.
		return api.Errorf(api.CodeInvalidArgument, "%.64q is in the query; a POST takes its fields in the body", name)
	}
	body, err := readBody(w, r, registry.MaxDocumentBytes, wirejson.ErrTooLarge)
	if err != nil {
		return err
	}
	return wirejson.Decode(body, request)
}

// queryOf returns the query without always_200.
func queryOf(r *http.Request) (url.Values, error) {
	if r.URL.RawQuery == "" {
		return url.Values{}, nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalidArgument, "the query cannot be read: %v", err)
	}
	query.Del(always200)
	return query, nil
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64, tooLarge func() error) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		// A client that is still sending would see a broken connection, not the reply.
		_, _ = io.CopyN(io.Discard, r.Body, 4*limit)
		return nil, tooLarge()
	}
	if err != nil {
		return nil, api.Errorf(api.CodeInvalidArgument, "the body cannot be read: %v", err)
	}
	return body, nil
}

func isGet(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}

func wrongVerb(w http.ResponseWriter, r *http.Request, allowed string) error {
	w.Header().Set("Allow", allowed)
	return api.Errorf(codeWrongVerb, "%s takes %s, not %.16s", r.URL.Path, allowed, r.Method)
}

func getOnly(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if isGet(r) {
			next.ServeHTTP(w, r)
		} else {
			respond(w, r, nil, wrongVerb(w, r, "GET"))
		}
	}
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := check(); err != nil {
			respond(w, r, nil, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintln(w, `{"ok":true}`) // the caller has gone
	}
}

func respond(w http.ResponseWriter, r *http.Request, reply proto.Message, err error) {
	body := wirejson.Reply(reply, err)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	if err != nil {
		if hide, _ := strconv.ParseBool(r.URL.Query().Get(always200)); !hide {
			w.WriteHeader(statusOf(api.AsError(err).GetCode()))
		}
	}
	_, _ = w.Write(body) //nolint:gosec // JSON, and labelled so; an error means that the caller has gone
}

func statusOf(code string) int {
	switch code {
	case api.CodeInvalidArgument:
		return http.StatusBadRequest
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

package httpapi

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/transport/gate"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
	"github.com/shardwarden/shardwarden/registry"
)

// An exchange is one request, and what it holds until it is answered.
type exchange struct {
	*service.Service
	w         http.ResponseWriter
	r         *http.Request
	operation string

	caller        access.Caller
	body, decoded limits.Share
	reply         []byte
}

type peerKey struct{}

// WithPeer is the server's ConnContext.
func WithPeer(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, peerKey{}, conn.RemoteAddr())
}

func (e *exchange) peer() *gate.Peer {
	peer, _ := e.r.Context().Value(peerKey{}).(*gate.Peer)
	return peer
}

func (e *exchange) headerToken() string { return access.Bearer(e.r.Header.Get("Authorization")) }

// admit finds the caller, and checks its role.
func (e *exchange) admit(token string) (err error) {
	if access.IsOpen(e.operation) {
		return nil
	}
	e.caller, err = e.Guard.Enter(e.r.Context(), token, e.peer())
	if err != nil {
		return err
	}
	return e.caller.May(e.operation)
}

// receive fills request, and returns a context that names a caller who may make
// it. Nothing is decoded for a caller without a token.
func (e *exchange) receive(request proto.Message, read bool) (context.Context, error) {
	query, err := e.query()
	switch {
	case err != nil:
	case read && isGet(e.r):
		if err = e.admit(e.headerToken()); err == nil {
			err = wirejson.DecodeQuery(query, request)
		}
	case e.r.Method != http.MethodPost && read:
		err = e.wrongVerb("GET, POST")
	case e.r.Method != http.MethodPost:
		err = e.wrongVerb("POST")
	default:
		err = e.receivePost(query, request)
	}
	if err == nil {
		err = e.Guard.Permit(e.caller, e.operation, request)
	}
	return access.With(e.r.Context(), e.caller), err
}

func (e *exchange) receivePost(query url.Values, request proto.Message) error {
	for name := range query {
		// To ignore ?dry_run=1 would do what the caller meant to avoid.
		return api.Errorf(api.CodeInvalidArgument, "%.64q is in the query; a POST takes its fields in the body", name)
	}
	body, err := e.admitByBody()
	if err == nil {
		e.decoded, err = e.Memory.Decoded.Take(e.r.Context(), e.caller.ID(), wirejson.Weight(body))
	}
	if err != nil {
		return err
	}
	return wirejson.Decode(body, request)
}

// query returns the query without always_200.
func (e *exchange) query() (url.Values, error) {
	if e.r.URL.RawQuery == "" {
		return url.Values{}, nil
	}
	query, err := url.ParseQuery(e.r.URL.RawQuery)
	if err != nil {
		return nil, api.Errorf(api.CodeInvalidArgument, "the query cannot be read: %v", err)
	}
	if query.Has("token") {
		return nil, api.Errorf(api.CodeInvalidArgument, "a token is not taken from a URL, which proxies log; send it as a header, or in the body of a POST")
	}
	query.Del(always200)
	return query, nil
}

func isGet(r *http.Request) bool {
	return r.Method == http.MethodGet || r.Method == http.MethodHead
}

func (e *exchange) wrongVerb(allowed string) error {
	e.w.Header().Set("Allow", allowed)
	return api.Errorf(codeWrongVerb, "%s takes %s, not %.16s", e.r.URL.Path, allowed, e.r.Method)
}

func (e *exchange) returnMemory() {
	e.body.Return()
	e.decoded.Return()
}

func (e *exchange) succeed() {
	if e.reply != nil {
		e.send(http.StatusOK, e.reply)
	}
}

func (e *exchange) fail(err error) {
	e.returnMemory()
	// A client that is still sending would see a broken connection, not the reply.
	_, _ = io.CopyN(io.Discard, e.r.Body, 5*registry.MaxDocumentBytes)
	status := statusOf(api.AsError(err).GetCode())
	if status == http.StatusUnauthorized {
		e.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if hide, _ := strconv.ParseBool(e.r.URL.Query().Get(always200)); hide {
		status = http.StatusOK
	}
	e.send(status, wirejson.Reply(nil, err))
}

func (e *exchange) send(status int, body []byte) {
	e.w.Header().Set("Content-Type", "application/json")
	e.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	e.w.WriteHeader(status)
	_, _ = e.w.Write(body) //nolint:gosec // JSON, and labelled so; an error means that the caller has gone
}

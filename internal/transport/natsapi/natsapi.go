// Package natsapi is the NATS endpoint. It serves two operations, a disconnect and a
// mission finish, with the JSON of their HTTP routes. Package bus runs the requests
// concurrently, on a few workers.
//
// NATS does not say who published a message, so each body carries its token.
package natsapi

import (
	"context"
	"maps"
	"net"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

// operations names the operation behind each kind of request.
var operations = map[bus.Kind]string{
	bus.Disconnect:    "Disconnect",
	bus.MissionFinish: "FinishMission",
}

// Kinds lists the kinds of request that are served.
func Kinds() []bus.Kind { return slices.Sorted(maps.Keys(operations)) }

// Serve answers this node's share of the requests, until stop is called. It logs failed
// requests, since a publisher need not wait for its reply.
func Serve(ctx context.Context, a *transport.API, nats *bus.Bus) (stop func(), err error) {
	var stops []func()
	stopAll := func() {
		for _, stop := range stops {
			stop()
		}
	}
	for kind, name := range operations {
		op := a.Operation(name)
		stop, err := nats.Serve(kind, func(body []byte) []byte {
			reply, err := a.Serve(ctx, op, source{a.Guard, body}, transport.JSON)
			defer reply.Release()
			if err != nil {
				a.Services.Failures.Warn("a request on NATS failed", err)
			}
			return wirejson.Reply(reply.Message, err)
		})
		if err != nil {
			stopAll()
			return nil, err
		}
		stops = append(stops, stop)
	}
	return stopAll, nil
}

// A source is the [transport.Source] of one request.
type source struct {
	guard *access.Guard
	body  []byte
}

func (s source) Authenticate(ctx context.Context) (access.Caller, error) {
	token, err := wirejson.Token(s.body)
	if err != nil {
		return access.Caller{}, err
	}
	return s.guard.AuthenticateWithoutPause(ctx, token, unknownSender{})
}

// Read asks for no memory. The workers are few, and waiting for room would block them all.
func (source) Read(context.Context, proto.Message) (weight int, err error) { return 0, nil }

func (s source) Decode(request proto.Message) error { return wirejson.Decode(s.body, request) }

// unknownSender stands in for the address of a request's sender.
type unknownSender struct{}

func (unknownSender) Network() string { return "nats" }
func (unknownSender) String() string  { return "NATS" }

// Login authenticates a client of the embedded server. The client may then publish the
// requests that its role allows.
func Login(ctx context.Context, a *transport.API, token string, from net.Addr) (bus.Pass, error) {
	caller, err := a.Guard.Authenticate(ctx, token, from)
	if err != nil && api.AsError(err).Temporary() {
		return bus.Pass{}, bus.ErrTryLater
	}
	if err != nil {
		return bus.Pass{}, err
	}
	pass := bus.Pass{
		ID:    caller.ID(),
		Watch: func(ctx context.Context) { _ = a.Guard.Watch(ctx, caller) }, // NATS cannot tell a client the reason
	}
	for kind, name := range operations {
		if a.Operation(name).Policy.CheckRole(caller, name) == nil {
			pass.Requests = append(pass.Requests, kind)
		}
	}
	return pass, nil
}

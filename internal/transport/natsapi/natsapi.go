// Package natsapi is the NATS door onto the service: a disconnect or a mission
// finish, with the body and the reply of its HTTP route.
//
// NATS does not say who published a message, so each body carries its token.
package natsapi

import (
	"context"
	"maps"
	"net"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/transport/wirejson"
)

type route struct {
	// operation is its name in package access.
	operation string
	answer    func(ctx context.Context, guard *access.Guard, body []byte) (proto.Message, error)
}

func routes(s *service.Service) map[bus.Kind]route {
	return map[bus.Kind]route{
		bus.Disconnect:    operation(s.Disconnect),
		bus.MissionFinish: operation(s.FinishMission),
	}
}

// Kinds lists every request, for the test that asks each who may make it.
func Kinds() []bus.Kind { return slices.Sorted(maps.Keys(routes(nil))) }

// Serve takes this node's share of the requests, until stop is called.
func Serve(ctx context.Context, s *service.Service) (stop func(), err error) {
	var stops []func()
	stop = func() {
		for _, stop := range stops {
			stop()
		}
	}
	for kind, route := range routes(s) {
		stopOne, err := s.Bus.Serve(kind, func(body []byte) []byte { return route.serve(ctx, s, body) })
		if err != nil {
			stop()
			return nil, err
		}
		stops = append(stops, stopOne)
	}
	return stop, nil
}

func (r route) serve(ctx context.Context, s *service.Service, body []byte) []byte {
	var caller access.Caller
	var reply proto.Message
	token, err := wirejson.Token(body)
	if err == nil {
		caller, err = s.Guard.AuthenticateWithoutPause(ctx, token, overNATS{})
	}
	if err == nil {
		reply, err = r.answer(access.With(ctx, caller), s.Guard, body)
	}
	if s.CountOperation(r.operation, err); err != nil {
		// Whoever publishes without waiting for a reply learns of it only here.
		s.Warn("a request on NATS failed", err)
	}
	return wirejson.Reply(reply, err)
}

func operation[Request any, In interface {
	*Request
	proto.Message
}, Out proto.Message](method func(context.Context, In) (Out, error)) route {
	name := strings.TrimSuffix(string(In(nil).ProtoReflect().Descriptor().Name()), "Request")
	return route{name, func(ctx context.Context, guard *access.Guard, body []byte) (proto.Message, error) {
		request := In(new(Request))
		if err := wirejson.Decode(body, request); err != nil {
			return nil, err
		}
		if err := guard.Permit(access.CallerOf(ctx), name, request); err != nil {
			return nil, err
		}
		return method(ctx, request)
	}}
}

// Admit lets a client into the embedded server, to publish what its role may ask for.
func Admit(ctx context.Context, s *service.Service, token string, from net.Addr) (pass bus.Pass, _ error) {
	caller, err := s.Guard.Authenticate(ctx, token, from)
	if err != nil {
		if api.AsError(err).Temporary() {
			err = bus.ErrTryLater
		}
		return pass, err
	}
	pass.ID = caller.ID()
	pass.Watch = func(ctx context.Context) { _ = s.Guard.Watch(ctx, caller) } // NATS cannot tell a client why
	for kind, route := range routes(s) {
		if caller.May(route.operation) == nil {
			pass.Requests = append(pass.Requests, kind)
		}
	}
	return pass, nil
}

// overNATS stands for the address of a request's sender, which is not known.
type overNATS struct{}

func (overNATS) Network() string { return "nats" }
func (overNATS) String() string  { return "NATS" }

package grpcapi

import (
	"context"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/tap"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service"
)

const (
	loginsAtOnce = 16
	// callsBesideStreams is added to the limit of streams, to make that of all calls.
	callsBesideStreams = 8192
)

// A guard stands before every method of every service.
type guard struct {
	*service.Service
	patience       time.Duration
	logins         chan struct{}
	streams, calls *count
	meters         sync.Map // a set of *meter
}

func newGuard(s *service.Service, maxStreams int, patience time.Duration) *guard {
	return &guard{
		Service: s, patience: patience, logins: make(chan struct{}, loginsAtOnce),
		streams: newCount("streams", maxStreams), calls: newCount("calls", maxStreams+callsBesideStreams),
	}
}

// operationOf returns a method's name in package access.
func operationOf(fullMethod string) (name string, ours bool) {
	return strings.CutPrefix(fullMethod, "/"+api.Shardwarden_ServiceDesc.ServiceName+"/")
}

func tokenIn(values []string) string {
	if len(values) == 0 {
		return ""
	}
	return access.Bearer(values[0])
}

// tap sees a call's headers before any of its data, and must not wait.
func (g *guard) tap(ctx context.Context, info *tap.Info) (context.Context, error) {
	m, as := meterOf(ctx), known
	caller, ok := g.Guard.EnterAtOnce(tokenIn(info.Header["authorization"]), m.address.Peer)
	switch {
	case ok:
	case access.IsOpen(info.FullMethodName):
		as = probe
	default:
		select {
		case g.logins <- struct{}{}:
		default:
			return ctx, api.Errorf(api.CodeUnavailable, "too many calls without a known token are under way")
		}
		// The login ends by itself, and the call may then last.
		leave := func() { <-g.logins }
		left := context.AfterFunc(ctx, leave)
		as, ctx = login, context.WithValue(ctx, leaveKey{}, func() {
			if left() {
				leave()
			}
		})
	}
	c, err := m.open(ctx, caller, as)
	if err != nil {
		leaveLogin(ctx)
		return ctx, err
	}
	return c, nil
}

type leaveKey struct{}

func leaveLogin(ctx context.Context) {
	if leave, ok := ctx.Value(leaveKey{}).(func()); ok {
		leave()
	}
}

// admit finishes what tap began, and checks the caller's role.
func (g *guard) admit(ctx context.Context, c *call, operation string) (_ context.Context, caller access.Caller, err error) {
	if caller = c.Caller; caller.Role == "" && !access.IsOpen(operation) {
		caller, err = g.Guard.Enter(ctx, tokenIn(metadata.ValueFromIncomingContext(ctx, "authorization")), c.meter.address.Peer)
		if leaveLogin(ctx); err == nil {
			err = c.loggedIn(caller)
		}
		if err != nil {
			return ctx, caller, err
		}
		ctx = access.With(ctx, caller)
	}
	return ctx, caller, caller.May(operation)
}

func (g *guard) unary(fullMethod string, handle grpc.MethodHandler) grpc.MethodHandler {
	operation, ours := operationOf(fullMethod)
	return func(server any, ctx context.Context, receive func(any) error, next grpc.UnaryServerInterceptor) (reply any, err error) { //nolint:revive // gRPC's order
		c, err := begin(ctx, true)
		defer c.end()
		var request parcel
		if err == nil {
			ctx, request.caller, err = g.admit(ctx, c, operation)
		}
		if err == nil {
			defer request.share.Return()
			reply, err = handle(server, ctx, func(message any) error {
				if err := request.receive(c, receive, message); err != nil {
					return err
				}
				return g.Guard.Permit(request.caller, operation, message)
			}, next)
		}
		if !ours {
			return reply, err
		}
		g.CountOperation(operation, err)
		return reply, asStatus(err)
	}
}

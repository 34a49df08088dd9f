package grpcapi

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/access"
	"github.com/shardwarden/shardwarden/internal/gate"
	"github.com/shardwarden/shardwarden/internal/service"
)

const (
	// gRPC buffers up to a window for each call that it has let in, so callers
	// without a known token get few calls, and short ones.
	strangersAtOnce = 16
	strangerWait    = 5 * time.Second
)

// A guard stands before every method of every service.
type guard struct {
	*service.Service
	// Health checks and logins wait apart, so that failed logins fail no check.
	probes, logins chan struct{}
	streams        streamCount
}

func newGuard(s *service.Service, maxStreams int) *guard {
	return &guard{
		Service: s, probes: make(chan struct{}, strangersAtOnce), logins: make(chan struct{}, strangersAtOnce),
		streams: streamCount{limit: maxStreams, byToken: map[string]int{}},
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

func peerOf(ctx context.Context) *gate.Peer {
	from, _ := peer.FromContext(ctx)
	found, _ := from.Addr.(*gate.Peer)
	return found
}

// tap sees a call's headers before any of its data, and must not wait.
func (g *guard) tap(ctx context.Context, info *tap.Info) (context.Context, error) {
	if caller, ok := g.Guard.EnterAtOnce(tokenIn(info.Header["authorization"]), peerOf(ctx)); ok {
		return access.With(ctx, caller), nil
	}
	room := g.logins
	if access.IsOpen(info.FullMethodName) {
		room = g.probes
	}
	select {
	case room <- struct{}{}:
	default:
		return ctx, api.Errorf(api.CodeUnavailable, "too many calls without a known token are under way")
	}
	leave := func() { <-room }
	if room == g.logins {
		// The login ends by itself, and the call may then last.
		left := context.AfterFunc(ctx, leave)
		return context.WithValue(ctx, leaveKey{}, func() {
			if left() {
				leave()
			}
		}), nil
	}
	ctx, cancel := context.WithTimeout(ctx, strangerWait)
	context.AfterFunc(ctx, func() {
		cancel()
		leave()
	})
	return ctx, nil
}

type leaveKey struct{}

// admit finishes what tap began, and checks the caller's role.
func (g *guard) admit(ctx context.Context, operation string) (_ context.Context, caller access.Caller, err error) {
	if caller = access.CallerOf(ctx); caller.Role == "" && !access.IsOpen(operation) {
		caller, err = g.Guard.Enter(ctx, tokenIn(metadata.ValueFromIncomingContext(ctx, "authorization")), peerOf(ctx))
		if leave, ok := ctx.Value(leaveKey{}).(func()); ok {
			leave()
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
		ctx, caller, err := g.admit(ctx, operation)
		if err == nil {
			var request parcel
			defer request.share.Return()
			reply, err = handle(server, ctx, func(message any) error {
				if err := request.receive(ctx, g.Memory, receive, message); err != nil {
					return err
				}
				return g.Guard.Permit(caller, operation, message)
			}, next)
		}
		if !ours {
			return reply, err
		}
		g.CountOperation(operation, err)
		return reply, asStatus(err)
	}
}

package grpcapi

import (
	"context"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/internal/auth/access"
)

// stream judges every message that a stream receives, and ends it with its token.
func (g *guard) stream(fullMethod string, description grpc.StreamDesc) grpc.StreamHandler {
	handle := description.Handler
	operation, ours := operationOf(fullMethod)
	return func(server any, raw grpc.ServerStream) error {
		ctx, caller := raw.Context(), access.Caller{}
		c, err := begin(ctx, !description.ClientStreams)
		defer c.end()
		if err == nil {
			ctx, caller, err = g.admit(ctx, c, operation)
		}
		if err == nil {
			err = g.streams.add(caller)
		}
		if err != nil {
			if ours {
				g.CountOperation(operation, err)
			}
			return err
		}
		defer g.streams.remove(caller.ID())
		stream := &guardedStream{ServerStream: raw, guard: g, call: c, ctx: ctx, caller: caller, operation: operation}
		if caller.Token == nil {
			return handle(server, stream)
		}
		// The handler may be stuck sending to a client that does not read. Only
		// returning from here ends the stream, and that frees the handler.
		running, stop := context.WithCancel(context.WithoutCancel(ctx))
		defer stop()
		var failure error
		go func() {
			defer stop()
			failure = handle(server, stream)
		}()
		if err := g.Guard.Watch(running, caller); err != nil {
			return err
		}
		return failure
	}
}

type guardedStream struct {
	grpc.ServerStream
	guard     *guard
	call      *call
	ctx       context.Context //nolint:containedctx // the stream's own, with its caller
	caller    access.Caller
	operation string
}

func (s *guardedStream) Context() context.Context { return s.ctx }

// RecvMsg leaves the share of a [*batch] to its receiver.
func (s *guardedStream) RecvMsg(message any) error {
	if b, ok := message.(*batch); ok {
		return s.receive(&b.parcel, b.request)
	}
	var request parcel
	defer request.share.Return()
	return s.receive(&request, message)
}

func (s *guardedStream) receive(p *parcel, message any) error {
	p.caller = s.caller
	if err := p.receive(s.call, s.ServerStream.RecvMsg, message); err != nil {
		return err
	}
	return s.guard.Guard.Permit(s.caller, s.operation, message)
}

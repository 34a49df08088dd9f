package grpcapi

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/access"
)

// stream judges every message that a stream receives, and ends it with its token.
func (g *guard) stream(fullMethod string, handle grpc.StreamHandler) grpc.StreamHandler {
	operation, ours := operationOf(fullMethod)
	return func(server any, raw grpc.ServerStream) error {
		ctx, caller, err := g.admit(raw.Context(), operation)
		if err == nil {
			err = g.streams.add(caller)
		}
		if err != nil {
			if ours {
				g.CountOperation(operation, err)
			}
			return err
		}
		defer g.streams.remove(caller)
		stream := &guardedStream{ServerStream: raw, guard: g, ctx: ctx, caller: caller, operation: operation}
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
	ctx       context.Context //nolint:containedctx // the stream's own, with its caller
	caller    access.Caller
	operation string
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) RecvMsg(message any) error {
	var request parcel
	defer request.share.Return()
	if err := request.receive(s.ctx, s.guard.Memory, s.ServerStream.RecvMsg, message); err != nil {
		return err
	}
	return s.guard.Guard.Permit(s.caller, s.operation, message)
}

// streamCount bounds the open streams of a node. One token may hold half.
type streamCount struct {
	limit int

	mu      sync.Mutex
	all     int
	byToken map[string]int
}

func (c *streamCount) add(caller access.Caller) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all >= c.limit {
		return api.Errorf(api.CodeUnavailable, "this node has %d open streams, which is the limit", c.limit)
	}
	if token := caller.Token; token != nil {
		if held := c.byToken[token.Hash]; 2*held >= c.limit {
			return api.Errorf(api.CodeUnavailable, "%s has %d open streams on this node, which is the limit", token, held)
		}
		c.byToken[token.Hash]++
	}
	c.all++
	return nil
}

func (c *streamCount) remove(caller access.Caller) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.all--
	if token := caller.Token; token != nil {
		if c.byToken[token.Hash]--; c.byToken[token.Hash] == 0 {
			delete(c.byToken, token.Hash)
		}
	}
}

package grpcapi

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport"
	"github.com/shardwarden/shardwarden/internal/transport/grpcmeter"
)

// describeService returns our gRPC service, with a method for each row of the table.
func (s *Server) describeService() *grpc.ServiceDesc {
	service := &grpc.ServiceDesc{ServiceName: api.Shardwarden_ServiceDesc.ServiceName, Metadata: api.Shardwarden_ServiceDesc.Metadata}
	for _, op := range s.api.Operations {
		if op.Method == nil {
			continue
		}
		if op.HandleStream == nil {
			service.Methods = append(service.Methods, grpc.MethodDesc{MethodName: op.Name, Handler: s.unaryHandler(op)})
			continue
		}
		desc := grpc.StreamDesc{StreamName: op.Name, ClientStreams: op.Method.IsStreamingClient(), ServerStreams: op.Method.IsStreamingServer()}
		desc.Handler = func(_ any, raw grpc.ServerStream) error {
			return asStatus(s.serveStream(op, desc, raw, op.HandleStream))
		}
		service.Streams = append(service.Streams, desc)
	}
	return service
}

// asStatus gives an error the gRPC status that belongs to its code.
func asStatus(err error) error {
	if err == nil {
		return nil
	}
	return api.AsError(err)
}

func (s *Server) unaryHandler(op *transport.Operation) grpc.MethodHandler {
	return func(_ any, ctx context.Context, recvMsg func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's order of parameters
		call := grpcmeter.Begin(ctx, true)
		defer call.End()
		reply, err := s.api.Serve(ctx, op, &source{api: s.api, call: call, recvMsg: recvMsg}, transport.Protobuf)
		if err != nil {
			reply.Release() // a status is small
			return nil, asStatus(err)
		}
		if reply.HoldsMemory() {
			releaseWhenSent(call, reply)
		}
		if reply.Encoded != nil {
			return encodedMessage(reply.Encoded[0]), nil
		}
		return reply.Message, nil
	}
}

// serveStream authenticates the caller of a stream, and runs handle until it returns or
// the caller's token ends.
func (s *Server) serveStream(op *transport.Operation, desc grpc.StreamDesc, raw grpc.ServerStream, handle func(*transport.Stream) error) error {
	call := grpcmeter.Begin(raw.Context(), !desc.ClientStreams)
	defer call.End()
	conn := &streamConn{source{api: s.api, call: call, recvMsg: raw.RecvMsg}, raw}
	ctx, err := s.api.Authenticate(raw.Context(), op, conn)
	if err != nil {
		s.api.Count(op, err)
		return err
	}
	caller := access.CallerOf(ctx)
	if err := s.streams.Acquire(caller); err != nil {
		s.api.Count(op, err)
		return err
	}
	defer s.streams.Release(caller.ID())

	stream := s.api.NewStream(ctx, op, conn)
	if caller.Token == nil {
		return handle(stream)
	}
	// The handler may be blocked sending to a client that does not read. Only returning
	// from here ends the stream and unblocks it, so it needs a goroutine of its own.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var result error
	go func() {
		defer stop()
		result = handle(stream)
	}()
	if err := s.api.Guard.Watch(running, caller); err != nil {
		return err
	}
	return result
}

// RegisterService adds a service of the gRPC library, and puts the checks of package
// transport before each of its methods. An interceptor would run too late: gRPC decodes
// a request before it calls one.
func (s *Server) RegisterService(original *grpc.ServiceDesc, implementation any) {
	service := *original
	service.Methods = slices.Clone(original.Methods)
	service.Streams = slices.Clone(original.Streams)
	prefix := "/" + service.ServiceName + "/"
	for i, method := range original.Methods {
		service.Methods[i].Handler = s.guardUnary(s.api.Operation(prefix+method.MethodName), method.Handler)
	}
	for i, desc := range original.Streams {
		op := s.api.Operation(prefix + desc.StreamName)
		service.Streams[i].Handler = func(_ any, raw grpc.ServerStream) error {
			return s.serveStream(op, desc, raw, func(stream *transport.Stream) error {
				return desc.Handler(implementation, guardedStream{raw, stream})
			})
		}
	}
	s.Server.RegisterService(&service, implementation)
}

func (s *Server) guardUnary(op *transport.Operation, handler grpc.MethodHandler) grpc.MethodHandler {
	return func(implementation any, ctx context.Context, recvMsg func(any) error, _ grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC's order of parameters
		call := grpcmeter.Begin(ctx, true)
		defer call.End()
		source := &source{api: s.api, call: call, recvMsg: recvMsg}
		ctx, err := s.api.Authenticate(ctx, op, source)
		if err != nil {
			return nil, err
		}
		return handler(implementation, ctx, func(into any) error {
			request, _ := into.(proto.Message)
			share, err := s.api.Receive(ctx, op, source, request)
			share.Return()
			return err
		}, nil)
	}
}

// A guardedStream makes a handler of the gRPC library receive through package transport.
type guardedStream struct {
	grpc.ServerStream
	stream *transport.Stream
}

func (g guardedStream) RecvMsg(into any) error {
	request, _ := into.(proto.Message)
	return g.stream.Receive(request)
}

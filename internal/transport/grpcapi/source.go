package grpcapi

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport"
	"github.com/shardwarden/shardwarden/internal/transport/gate"
	"github.com/shardwarden/shardwarden/internal/transport/grpcmeter"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

const authorizationKey = "authorization"

func tokenIn(authorization []string) string {
	if len(authorization) == 0 {
		return ""
	}
	return access.Bearer(authorization[0])
}

func peerOf(ctx context.Context) *gate.Peer {
	peer, _ := grpcmeter.RemoteAddr(ctx).(*gate.Peer)
	return peer
}

// A source is the [transport.Source] of one call.
type source struct {
	api     *transport.API
	call    *grpcmeter.Call
	recvMsg func(any) error
	// encoded holds a message between Read and Decode.
	encoded mem.Buffer
}

// deferringCodec gives a source its message still encoded, so that the memory for
// decoding it can be reserved first.
type deferringCodec struct{ encoding.CodecV2 }

func (c deferringCodec) Unmarshal(data mem.BufferSlice, into any) error {
	s, ok := into.(*source)
	if !ok {
		return c.CodecV2.Unmarshal(data, into)
	}
	s.encoded = data.MaterializeToBuffer(mem.DefaultBufferPool())
	return nil
}

func (s *source) Authenticate(ctx context.Context) (access.Caller, error) {
	return s.call.Caller(func() (access.Caller, error) {
		return s.api.AuthenticatePeer(ctx, tokenIn(metadata.ValueFromIncomingContext(ctx, authorizationKey)), peerOf(ctx))
	})
}

func (s *source) Read(_ context.Context, request proto.Message) (weight int, err error) {
	if err := s.recvMsg(s); err != nil {
		if cause := s.call.AbortCause(); cause != nil {
			return 0, cause
		}
		return 0, err
	}
	return limits.WeighProtobuf(s.encoded.ReadOnlyData(), request.ProtoReflect().Descriptor())
}

func (s *source) Decode(request proto.Message) error {
	encoded := s.encoded
	s.encoded = nil // an idle stream must not keep it
	defer encoded.Free()
	if err := unmarshal(encoded.ReadOnlyData(), request); err != nil {
		return api.Errorf(api.CodeInvalidArgument, "the request cannot be read: %v", err)
	}
	s.call.Decoded(encoded.Len())
	return nil
}

// A streamConn is the [transport.StreamConn] of one call.
type streamConn struct {
	source
	stream grpc.ServerStream
}

func (c *streamConn) Send(reply proto.Message) error { return c.stream.SendMsg(reply) }
func (c *streamConn) SendHeader() error              { return c.stream.SendHeader(nil) }

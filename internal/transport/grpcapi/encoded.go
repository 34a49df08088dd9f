package grpcapi

import (
	"google.golang.org/grpc/mem"

	"github.com/shardwarden/shardwarden/internal/transport"
	"github.com/shardwarden/shardwarden/internal/transport/grpcmeter"
)

// An encodedMessage is a reply that is sent as it is, without a copy.
type encodedMessage []byte

func (c deferringCodec) Marshal(message any) (mem.BufferSlice, error) {
	if encoded, ok := message.(encodedMessage); ok {
		return mem.BufferSlice{mem.SliceBuffer(encoded)}, nil
	}
	return c.CodecV2.Marshal(message)
}

func (c *streamConn) SendEncoded(reply []byte) error { return c.stream.SendMsg(encodedMessage(reply)) }

// releaseWhenSent keeps a reply's memory reserved after its handler has returned, since
// grpc-go then still holds what the client has not read.
func releaseWhenSent(call *grpcmeter.Call, reply transport.Reply) {
	call.AfterRelease(reply.Release)
}

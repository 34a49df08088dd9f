package grpcapi

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

const (
	// harmlessBytes cannot decode to much, whatever they hold.
	harmlessBytes = 1 << 10
	// loneBatchBytes is what a stream's only batch may weigh without asking.
	loneBatchBytes = 64 << 10
)

// A parcel is a request as it came, so that it can be weighed before it is decoded.
type parcel struct {
	caller access.Caller
	// alone is set for a batch of checks, and reports whether its stream has no other.
	alone func() bool

	data  mem.Buffer
	share limits.Share
}

// parcelCodec hands the bytes of a request over as they are.
type parcelCodec struct{ encoding.CodecV2 }

func (c parcelCodec) Unmarshal(data mem.BufferSlice, into any) error {
	p, ok := into.(*parcel)
	if !ok {
		return c.CodecV2.Unmarshal(data, into)
	}
	p.data = data.MaterializeToBuffer(mem.DefaultBufferPool())
	return nil
}

// receive decodes the next request. The caller returns the share.
func (p *parcel) receive(c *call, next func(any) error, into any) error {
	if err := next(p); err != nil {
		return c.explain(err)
	}
	defer p.data.Free()
	data := p.data.ReadOnlyData()
	message, _ := into.(proto.Message)
	if len(data) > harmlessBytes || p.alone != nil {
		if err := p.makeRoom(c, data, message); err != nil {
			return err
		}
	}
	if err := proto.Unmarshal(data, message); err != nil {
		return api.Errorf(api.CodeInvalidArgument, "the request cannot be read: %v", err)
	}
	c.decoded(len(data))
	return nil
}

func (p *parcel) makeRoom(c *call, data []byte, message proto.Message) error {
	weight, err := limits.WeighProtobuf(data, message.ProtoReflect().Descriptor())
	memory := c.meter.guard.Memory
	switch {
	case err != nil:
	case p.alone == nil:
		p.share, err = memory.Decoded.Take(c, p.caller.ID(), weight)
	case weight > loneBatchBytes || !p.alone():
		p.share, err = memory.Batches.Take(c, p.caller.ID(), weight)
	}
	return err
}

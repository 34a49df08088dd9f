package grpcapi

import (
	"context"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/limits"
)

// harmlessBytes cannot decode to much, whatever they hold.
const harmlessBytes = 1 << 10

// A parcel is a request as it came, so that it can be weighed before it is decoded.
type parcel struct {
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
func (p *parcel) receive(ctx context.Context, memory *limits.Memory, next func(any) error, into any) error {
	if err := next(p); err != nil {
		return err
	}
	defer p.data.Free()
	data := p.data.ReadOnlyData()
	message, _ := into.(proto.Message)
	if len(data) > harmlessBytes {
		if err := p.makeRoom(ctx, memory, data, message); err != nil {
			return err
		}
	}
	if err := proto.Unmarshal(data, message); err != nil {
		return api.Errorf(api.CodeInvalidArgument, "the request cannot be read: %v", err)
	}
	return nil
}

func (p *parcel) makeRoom(ctx context.Context, memory *limits.Memory, data []byte, message proto.Message) error {
	weight, err := limits.WeighProtobuf(data, message.ProtoReflect().Descriptor())
	if err != nil {
		return err
	}
	waiting, err := memory.Bodies.TakeNow(len(data))
	if err != nil {
		return err
	}
	defer waiting.Return()
	p.share, err = memory.Decoded.Take(ctx, weight)
	return err
}

package grpcapi

import (
	"context"
	"errors"
	"io"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
)

func (d door) ReceiveStream(stream api.Shardwarden_ReceiveStreamServer) error {
	first, err := stream.Recv()
	if err != nil {
		return asStatus(err)
	}
	ctx, fail := context.WithCancelCause(stream.Context())
	defer fail(nil)
	acknowledged := make(chan string, 1)
	go func() { // Recv ends when this method returns
		if err := readAcknowledgements(stream, first.GetShard(), acknowledged); errors.Is(err, io.EOF) {
			close(acknowledged)
		} else {
			fail(err)
		}
	}()
	err = d.Service.ReceiveStream(ctx, first, service.InboxStream{
		Acknowledged: acknowledged, Send: stream.Send, Started: func() error { return stream.SendHeader(nil) },
	})
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return asStatus(err)
}

// readAcknowledgements keeps only the latest in the channel.
func readAcknowledgements(stream api.Shardwarden_ReceiveStreamServer, shard string, latest chan string) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		if request.GetShard() != shard {
			return api.Errorf(api.CodeInvalidArgument, "this stream reads the inbox of %q, not of %.64q", shard, request.GetShard())
		}
		select {
		case <-latest:
		default:
		}
		latest <- request.GetCursor()
	}
}

package transport

import (
	"context"
	"errors"
	"io"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/messaging"
)

// receiveStream sends a shard's inbox, while another goroutine reads its acknowledgements.
func (a *API) receiveStream(stream *Stream) error {
	first := &api.ReceiveStreamRequest{}
	if err := stream.Receive(first); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(stream.ctx)
	defer cancel(nil)
	acknowledged := make(chan string, 1)
	go func() {
		err := readAcknowledgements(stream, first.GetShard(), acknowledged)
		if errors.Is(err, io.EOF) {
			close(acknowledged)
		} else {
			cancel(err)
		}
	}()
	err := a.Services.Messaging.ReceiveStream(ctx, first, messaging.InboxStream{
		Acknowledged: acknowledged,
		Started:      stream.conn.SendHeader,
		Send:         func(page *api.ReceiveStreamResponse) error { return stream.conn.Send(page) },
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// readAcknowledgements keeps only the latest cursor in the channel.
func readAcknowledgements(stream *Stream, shard string, latest chan string) error {
	for {
		request := &api.ReceiveStreamRequest{}
		if err := stream.Receive(request); err != nil {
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

package transport

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
)

// StreamConn is an endpoint's side of a stream. Read and Decode are called for each
// message, and Read returns io.EOF once the client has sent its last.
type StreamConn interface {
	Source
	Send(reply proto.Message) error
	// SendHeader tells the client that the stream has started.
	SendHeader() error
}

// Stream is a streaming call of an authenticated caller. One goroutine may receive while
// another sends. A blocked receive returns once the stream's handler has returned.
type Stream struct {
	api  *API
	op   *Operation
	ctx  context.Context //nolint:containedctx // it lasts as long as the stream
	conn StreamConn
}

// NewStream returns a stream. ctx comes from [API.Authenticate].
func (a *API) NewStream(ctx context.Context, op *Operation, conn StreamConn) *Stream {
	return &Stream{api: a, op: op, ctx: ctx, conn: conn}
}

// Receive fills request with the next message, and authorizes it.
func (s *Stream) Receive(request proto.Message) error {
	share, err := s.api.Receive(s.ctx, s.op, s.conn, request)
	share.Return()
	return err
}

// handle calls the operation's unary handler, and counts the result.
func (s *Stream) handle(request proto.Message) (proto.Message, error) {
	reply, err := s.api.handle(s.ctx, s.op, request)
	s.api.Count(s.op, err)
	return reply, err
}

func (a *API) watchRegistry(stream *Stream) error {
	request := &api.WatchRegistryRequest{}
	if err := stream.Receive(request); err != nil {
		return err
	}
	send := func(update *api.WatchRegistryResponse) error { return stream.conn.Send(update) }
	return a.Services.Catalog.WatchRegistry(stream.ctx, request, send)
}

func (a *API) watchEvents(stream *Stream) error {
	if err := stream.Receive(&api.WatchEventsRequest{}); err != nil {
		return err
	}
	send := func(event *api.WatchEventsResponse) error { return stream.conn.Send(event) }
	return a.Services.Events.WatchEvents(stream.ctx, stream.conn.SendHeader, send)
}

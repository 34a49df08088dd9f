package transport

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service/catalog"
	"github.com/shardwarden/shardwarden/internal/transport/limits"
)

// StreamConn is an endpoint's side of a stream. Read and Decode are called for each
// message, and Read returns io.EOF once the client has sent its last.
type StreamConn interface {
	Source
	Send(reply proto.Message) error
	// SendEncoded is Send for a reply in protobuf, which it does not modify.
	SendEncoded(reply []byte) error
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

// Receive fills request with the next message, and authorizes it. It waits while the
// caller's token is over its rate. It is for messages of a few names, which a handler may
// keep without a reservation.
func (s *Stream) Receive(request proto.Message) error {
	_, err := s.receive(request, func(_ context.Context, _ string, weight int) (limits.Share, error) {
		if weight > limits.SmallWeight {
			return limits.Share{}, api.Errorf(api.CodeLimitExceeded, "a message of %s is over the limit of 64 KiB", s.op.Name)
		}
		return limits.Share{}, nil
	})
	return err
}

// receiveLarge is [Stream.Receive] for a message of any size. Whether or not it fails, the
// caller must return the share once it is done with the message.
func (s *Stream) receiveLarge(request proto.Message) (limits.Share, error) {
	return s.receive(request, s.api.Memory.Decoded.Take)
}

func (s *Stream) receive(request proto.Message, reserve reserveFunc) (limits.Share, error) {
	if err := s.api.Guard.AwaitRate(s.ctx, access.CallerOf(s.ctx)); err != nil {
		return limits.Share{}, err
	}
	return s.api.receive(s.ctx, s.op, s.conn, request, reserve)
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
	return a.Services.Catalog.WatchRegistry(stream.ctx, request, stream.sendListing)
}

func (s *Stream) sendListing(listing catalog.Listing) error {
	var reply Reply
	defer reply.Release()
	if err := s.api.share(s.ctx, listing, Protobuf, &reply); err != nil {
		return err
	}
	for _, part := range reply.Encoded {
		if err := s.conn.SendEncoded(part); err != nil {
			return err
		}
	}
	return nil
}

func (a *API) watchEvents(stream *Stream) error {
	if err := stream.Receive(&api.WatchEventsRequest{}); err != nil {
		return err
	}
	send := func(event *api.WatchEventsResponse) error { return stream.conn.Send(event) }
	return a.Services.Events.WatchEvents(stream.ctx, stream.conn.SendHeader, send)
}

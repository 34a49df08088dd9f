package service

import (
	"cmp"
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/relay"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

const (
	// maxWaitMS leaves room below the ten seconds after which DayZ gives up.
	maxWaitMS        = 8000
	defaultPageLimit = 256

	streamPage = 1024
	// A stream pauses while this much is not acknowledged.
	windowDeliveries, windowBytes = 8192, 8 << 20
)

func parseCursor(field, text string) (inbox.Cursor, error) {
	cursor, err := inbox.ParseCursor(text)
	if err != nil {
		return cursor, api.Errorf(api.CodeInvalidArgument, "%s: %v", field, err)
	}
	return cursor, nil
}

// An inboxRequest says whose inbox to read, and from where.
type inboxRequest interface {
	GetShard() string
	GetMission() string
	GetCursor() string
	GetAfter() string
}

func (s *Service) newReader(ctx context.Context, request inboxRequest) (*relay.Reader, error) {
	done, doneErr := parseCursor("cursor", request.GetCursor())
	given, givenErr := parseCursor("after", request.GetAfter())
	if err := cmp.Or(s.admit(need("shard", request.GetShard()), optional("mission", request.GetMission())), doneErr, givenErr); err != nil {
		return nil, err
	}
	if err := s.checkStillRuns(ctx, request.GetShard(), request.GetMission()); err != nil {
		return nil, err
	}
	return s.relay.NewReader(request.GetShard(), done, given), nil
}

// readInbox gives nothing to a run that has been superseded. It asks after it has read,
// because mail for the next run can only come once that run has begun.
func (s *Service) readInbox(ctx context.Context, request inboxRequest, reader *relay.Reader, limit int) (_ []*api.Delivery, bytes int, _ error) {
	deliveries, bytes, err := reader.Read(ctx, limit)
	if err == nil && len(deliveries) > 0 {
		err = s.checkStillRuns(ctx, request.GetShard(), request.GetMission())
	}
	return deliveries, bytes, s.relayError("receive", err)
}

// Receive acknowledges and reads a shard's inbox, and waits if it is empty.
func (s *Service) Receive(ctx context.Context, request *api.ReceiveRequest) (*api.ReceiveResponse, error) {
	wait, limit := request.GetWaitMs(), int(cmp.Or(request.GetLimit(), defaultPageLimit))
	if err := within("wait_ms", wait, maxWaitMS); err != nil {
		return nil, err
	}
	if limit < 0 || limit > sending.MaxList {
		return nil, api.Errorf(api.CodeInvalidArgument, "limit must be from 1 to %d, not %d", sending.MaxList, limit)
	}
	reader, err := s.newReader(ctx, request)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for over := time.After(time.Duration(wait) * time.Millisecond); ; {
		deliveries, _, err := s.readInbox(ctx, request, reader, limit)
		if err != nil {
			return nil, err
		}
		reply := &api.ReceiveResponse{Deliveries: deliveries, Cursor: reader.After.String()}
		for _, delivery := range deliveries {
			if request.GetAsText() && delivery.GetJson() != "" {
				delivery.Text, delivery.Json = delivery.GetJson(), ""
			}
		}
		if len(deliveries) > 0 {
			return reply, nil
		}
		select {
		case <-reader.Bell():
		case <-reader.Timer():
		case <-over:
			return reply, nil
		case <-s.draining:
			return nil, s.Ready()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// InboxStream is the door's side of [Service.ReceiveStream].
type InboxStream struct {
	// Acknowledged holds the latest cursor that the shard has sent. It is closed when
	// no more will come.
	Acknowledged <-chan string
	Started      func() error
	Send         func(*api.ReceiveStreamResponse) error
}

// ReceiveStream sends a shard's inbox as it fills, until the shard or the node stops.
func (s *Service) ReceiveStream(ctx context.Context, first *api.ReceiveStreamRequest, stream InboxStream) error {
	if err := s.Ready(); err != nil {
		return err
	}
	reader, err := s.newReader(ctx, first)
	if err != nil {
		return err
	}
	defer reader.Close()
	var unacknowledged window
	for started := false; ; started = true {
		limit, before := unacknowledged.room(), reader.After
		deliveries, bytes, err := s.readInbox(ctx, first, reader, limit)
		if err == nil && !started {
			err = stream.Started()
		}
		if err == nil && reader.After != before {
			unacknowledged = append(unacknowledged, page{reader.After, len(deliveries), bytes})
			err = stream.Send(&api.ReceiveStreamResponse{Deliveries: deliveries, Cursor: reader.After.String()})
		}
		if err != nil {
			return err
		}
		if goOn, err := s.awaitMail(ctx, reader, stream.Acknowledged, &unacknowledged); !goOn {
			return err
		}
	}
}

// awaitMail returns when there is a reason to read. An acknowledgement is one only
// if it ends a pause: otherwise it goes to the store with the next read.
func (s *Service) awaitMail(ctx context.Context, reader *relay.Reader, acknowledged <-chan string, unacknowledged *window) (goOn bool, err error) {
	for paused := unacknowledged.room() == 0; ; {
		bell := reader.Bell()
		if paused {
			bell = nil
		}
		select {
		case <-bell:
			return true, nil
		case <-reader.Timer():
			return true, nil
		case text, open := <-acknowledged:
			if !open {
				_, _, err = reader.Read(ctx, 0)
				return false, s.relayError("receive", err)
			}
			if reader.Done, err = parseCursor("cursor", text); err != nil {
				return false, err
			}
			if unacknowledged.drop(reader.Done); paused {
				return true, nil
			}
		case <-s.draining:
			return false, s.Ready()
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

// A window is the pages of a stream that are not acknowledged, oldest first.
type window []page

type page struct {
	end               inbox.Cursor
	deliveries, bytes int
}

func (w *window) drop(done inbox.Cursor) {
	for len(*w) > 0 && (*w)[0].end.Compare(done) <= 0 {
		*w = (*w)[1:]
	}
}

// room returns how many deliveries the next page may have.
func (w *window) room() int {
	deliveries, bytes := 0, 0
	for _, page := range *w {
		deliveries, bytes = deliveries+max(page.deliveries, 1), bytes+page.bytes
	}
	if bytes >= windowBytes {
		return 0
	}
	return max(min(windowDeliveries-deliveries, streamPage), 0)
}

package messaging

import (
	"context"
	"sync"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service/relay"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

const (
	streamPageLimit = 1024
	// A stream pauses while this much is not acknowledged.
	windowDeliveries = 8192
	windowBytes      = 8 << 20
)

// InboxStream is the transport's side of [Service.ReceiveStream].
type InboxStream struct {
	// Acknowledged holds the latest cursor that the shard has sent. It is closed when
	// no more will come.
	Acknowledged <-chan string
	// Started is called once, after the first read has succeeded.
	Started func() error
	Send    func(*api.ReceiveStreamResponse) error
}

// ReceiveStream sends a shard's inbox as it fills, until the shard or the node stops.
func (s *Service) ReceiveStream(ctx context.Context, first *api.ReceiveStreamRequest, stream InboxStream) error {
	if err := s.config.Lifecycle.Ready(); err != nil {
		return err
	}
	reader, err := s.newReader(ctx, first)
	if err != nil {
		return err
	}
	defer reader.Close()

	var unacknowledged window
	start := sync.OnceValue(stream.Started)
	for {
		before := reader.After
		deliveries, bytes, err := s.readInbox(ctx, first, reader, unacknowledged.room())
		if err != nil {
			return err
		}
		if err := start(); err != nil {
			return err
		}
		if reader.After != before {
			unacknowledged = append(unacknowledged, page{end: reader.After, deliveries: len(deliveries), bytes: bytes})
			if err := stream.Send(&api.ReceiveStreamResponse{Deliveries: deliveries, Cursor: reader.After.String()}); err != nil {
				return err
			}
		}
		if readAgain, err := s.awaitMessages(ctx, reader, stream.Acknowledged, &unacknowledged); !readAgain {
			return err
		}
	}
}

// awaitMessages returns when it is time to read again, or when the stream is over. An
// acknowledgement ends the wait only if the stream is paused. Otherwise it goes to the store
// with the next read.
func (s *Service) awaitMessages(ctx context.Context, reader *relay.Reader, acknowledged <-chan string, unacknowledged *window) (readAgain bool, err error) {
	paused := unacknowledged.room() == 0
	var newMessages <-chan struct{}
	if !paused {
		newMessages = reader.Woken()
	}
	for {
		select {
		case <-newMessages:
			return true, nil
		case <-reader.Poll():
			return true, nil
		case cursor, open := <-acknowledged:
			if !open {
				// An empty read takes the last acknowledgement to the store.
				_, _, err = reader.Read(ctx, 0)
				return false, s.config.Failures.RelayError("receive", err)
			}
			reader.Done, err = parseCursor("cursor", cursor)
			if err != nil {
				return false, err
			}
			unacknowledged.dropThrough(reader.Done)
			if paused {
				return true, nil
			}
		case <-s.config.Lifecycle.Draining():
			return false, s.config.Lifecycle.Ready()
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

func (w *window) dropThrough(done inbox.Cursor) {
	for len(*w) > 0 && (*w)[0].end.Compare(done) <= 0 {
		*w = (*w)[1:]
	}
}

// room returns how many deliveries the next page may have.
func (w *window) room() int {
	var deliveries, bytes int
	for _, page := range *w {
		deliveries += max(page.deliveries, 1) // so that empty pages are bounded too
		bytes += page.bytes
	}
	if bytes >= windowBytes {
		return 0
	}
	return max(min(windowDeliveries-deliveries, streamPageLimit), 0)
}

package messaging

import (
	"cmp"
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/service/relay"
	"github.com/shardwarden/shardwarden/internal/shared/bounds"
	"github.com/shardwarden/shardwarden/internal/shared/sending"
	"github.com/shardwarden/shardwarden/internal/store/inbox"
)

const defaultPageLimit = 256

// An inboxRequest says whose inbox to read, and from where.
type inboxRequest interface {
	GetShard() string
	GetMission() string
	GetCursor() string
	GetAfter() string
}

// Receive acknowledges and reads a shard's inbox, and waits if it is empty.
func (s *Service) Receive(ctx context.Context, request *api.ReceiveRequest) (*api.ReceiveResponse, error) {
	if err := service.UpTo("wait_ms", request.GetWaitMs(), bounds.MaxWaitMS); err != nil {
		return nil, err
	}
	limit := int(cmp.Or(request.GetLimit(), defaultPageLimit))
	if limit < 0 || limit > sending.MaxList {
		return nil, api.Errorf(api.CodeInvalidArgument, "limit must be from 1 to %d, not %d", sending.MaxList, limit)
	}
	reader, err := s.newReader(ctx, request)
	if err != nil {
		return nil, err
	}
	defer reader.Close()

	timeout := time.After(time.Duration(request.GetWaitMs()) * time.Millisecond)
	for {
		deliveries, _, err := s.readInbox(ctx, request, reader, limit)
		if err != nil {
			return nil, err
		}
		if request.GetAsText() {
			moveJSONToText(deliveries)
		}
		reply := &api.ReceiveResponse{Deliveries: deliveries, Cursor: reader.After.String()}
		if len(deliveries) > 0 {
			return reply, nil
		}
		select {
		case <-reader.Woken():
		case <-reader.Poll():
		case <-timeout:
			return reply, nil
		case <-s.config.Lifecycle.Draining():
			return nil, s.config.Lifecycle.Ready()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func moveJSONToText(deliveries []*api.Delivery) {
	for _, delivery := range deliveries {
		if delivery.GetJson() != "" {
			delivery.Text = delivery.GetJson()
			delivery.Json = ""
		}
	}
}

func (s *Service) newReader(ctx context.Context, request inboxRequest) (*relay.Reader, error) {
	done, doneErr := parseCursor("cursor", request.GetCursor())
	after, afterErr := parseCursor("after", request.GetAfter())
	if err := cmp.Or(service.Required("shard", request.GetShard()), service.Optional("mission", request.GetMission()), doneErr, afterErr); err != nil {
		return nil, err
	}
	if err := s.failIfSuperseded(ctx, request); err != nil {
		return nil, err
	}
	return s.config.Relay.NewReader(request.GetShard(), done, after), nil
}

func parseCursor(field, text string) (inbox.Cursor, error) {
	cursor, err := inbox.ParseCursor(text)
	if err != nil {
		return cursor, api.Errorf(api.CodeInvalidArgument, "%s: %v", field, err)
	}
	return cursor, nil
}

// readInbox gives nothing to a run of a shard that has been superseded. It checks that after
// it has read, because messages for the next run can only come once that run has begun.
func (s *Service) readInbox(ctx context.Context, request inboxRequest, reader *relay.Reader, limit int) (_ []*api.Delivery, bytes int, _ error) {
	deliveries, bytes, err := reader.Read(ctx, limit)
	if err == nil && len(deliveries) > 0 {
		err = s.failIfSuperseded(ctx, request)
	}
	return deliveries, bytes, s.config.Failures.RelayError("receive", err)
}

// failIfSuperseded fails if another run has taken over the shard's name. A request that names
// no mission passes.
func (s *Service) failIfSuperseded(ctx context.Context, request inboxRequest) error {
	if request.GetMission() == "" {
		return nil
	}
	state, err := s.config.Store.MissionState(ctx, request.GetShard(), request.GetMission())
	if err != nil {
		return s.config.Failures.StoreError("heartbeat", err)
	}
	if state == connstate.Superseded {
		return api.Errorf(api.CodeSuperseded, "another run of shard %q has taken over; do two shards share its name?", request.GetShard())
	}
	return nil
}

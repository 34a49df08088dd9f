package players

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/service/relay"
	"github.com/shardwarden/shardwarden/internal/shared/aliases"
	"github.com/shardwarden/shardwarden/internal/store/history"
)

const (
	// handoverPoll is the most that a lost wake-up delays a connect.
	handoverPoll = 100 * time.Millisecond
	// maxAgeMS is a year. An older stay counts as that old.
	maxAgeMS = 365 * 24 * 3600 * 1000
)

// Connect makes the request's shard the holder of an identity, and waits for the intervals
// that earlier local stays have yet to hand over.
func (s *Service) Connect(ctx context.Context, request *api.ConnectRequest) (*api.ConnectResponse, error) {
	connect, err := s.parseConnect(ctx, request)
	if err != nil {
		return nil, err
	}
	waiter := s.config.Events.NewWaiter(handoverOf(connect.Identity))
	defer waiter.Close()

	uncanceled := context.WithoutCancel(ctx)
	arrival, err := s.startConnect(uncanceled, request, connect)
	if err == nil && arrival.Outcome != connstate.Stale {
		// This comes before the reply, so that the shard's retry finishes it if it fails.
		err = s.config.Relay.ForwardHeld(uncanceled, connect.Identity)
	}
	for err == nil && arrival.Handover == connstate.HandoverPending {
		select {
		case <-waiter.Woken():
		case <-time.After(min(arrival.WaitLeft, handoverPoll)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		arrival, err = s.connectInStore(uncanceled, connect)
	}
	if err != nil {
		return nil, s.config.Failures.StoreError("connect", err)
	}
	return s.finishConnect(connect, arrival), nil
}

// parseConnect validates a request, and returns it as the store takes it.
func (s *Service) parseConnect(ctx context.Context, request *api.ConnectRequest) (connstate.Connect, error) {
	carried, carriedErr := s.parseIntervals(request)
	if err := cmp.Or(validateConnect(request), carriedErr, validateLocalFields(request)); err != nil {
		return connstate.Connect{}, err
	}
	if request.GetLocal() {
		if err := s.requireLocalFormat(ctx); err != nil {
			return connstate.Connect{}, err
		}
	}
	connect := connstate.Connect{
		Stay: stayOf(request), Mission: request.GetMission(), FreshClient: request.GetFreshClient(), Claim: request.GetClaim(),
		Resume: request.GetResume(), Age: time.Duration(min(request.GetAgeMs(), maxAgeMS)) * time.Millisecond,
		Local: request.GetLocal(), Carried: carried, RequestID: request.GetRequestId(),
	}
	if connect.RequestID == "" {
		// The node itself repeats the request while it waits for a hand-over.
		connect.RequestID = rand.Text()
	}
	return connect, nil
}

func validateConnect(request *api.ConnectRequest) error {
	return cmp.Or(
		validateStay(request),
		service.Optional("mission", request.GetMission()),
		service.Optional("request_id", request.GetRequestId()),
		validateClaim(request.GetClaim()),
	)
}

// validateClaim stops at the first error, so that a long list of bad entries costs nothing.
func validateClaim(modules []string) error {
	for _, module := range modules {
		if err := service.Required("each entry of claim", module); err != nil {
			return err
		}
	}
	return nil
}

func validateLocalFields(request *api.ConnectRequest) error {
	switch {
	case request.GetLocal() && request.GetConnection() == "":
		return api.Errorf(api.CodeInvalidArgument, "local needs a connection, by which the stay is recalled")
	case len(request.GetIntervals()) > 0 && (!request.GetLocal() || !request.GetResume()):
		return api.Errorf(api.CodeInvalidArgument, "intervals needs local and resume")
	case request.GetAgeMs() < 0:
		return api.Errorf(api.CodeInvalidArgument, "age_ms must not be negative, and is %d", request.GetAgeMs())
	default:
		return nil
	}
}

// startConnect makes the connect and publishes it, without waiting for its hand-over.
func (s *Service) startConnect(ctx context.Context, request *api.ConnectRequest, connect connstate.Connect) (connstate.Arrival, error) {
	arrival, err := s.connectInStore(ctx, connect)
	if err != nil {
		return arrival, err
	}
	// A shard repeats a connect to ask about its hand-over, which is no new event.
	onlyAsks := arrival.Repeated && arrival.Handover != connstate.HandoverNone
	if !onlyAsks {
		s.publishConnect(request, arrival)
	}
	s.config.Relay.MarkPresent(ctx, request.GetShard())
	return arrival, s.notifyPreviousHolder(ctx, request, arrival)
}

func (s *Service) connectInStore(ctx context.Context, connect connstate.Connect) (connstate.Arrival, error) {
	arrival, err := s.config.Store.Connect(ctx, connect)
	for _, shard := range arrival.Notified {
		s.config.Events.Wake(noticesOf(shard))
	}
	return arrival, err
}

// publishConnect puts a connect and its aliases into the history. Only a move is an event.
func (s *Service) publishConnect(request *api.ConnectRequest, arrival connstate.Arrival) {
	names := aliases.Clean(request.GetAliases())
	record := func(message string) {
		s.config.Recorder.Move(&api.Activity{
			Kind: history.KindConnect, Shard: request.GetShard(), Identity: request.GetIdentity(), Connection: request.GetConnection(), Message: message,
		}, names...)
	}
	switch arrival.Outcome {
	case connstate.Stale:
	case connstate.Arrived:
		record("connected")
	case connstate.Reconnected:
		record("connected again")
	default:
		s.config.Recorder.Alias(request.GetIdentity(), names...)
	}
	if arrival.Outcome == connstate.Moved {
		s.config.Events.Publish(bus.Event{
			Kind: bus.Move, Shard: request.GetShard(), Identity: request.GetIdentity(), Connection: request.GetConnection(),
			Mission: request.GetMission(), FreshClient: request.GetFreshClient(), FromShard: arrival.From,
		})
	}
}

// notifyPreviousHolder tells a shard that its player has moved away. It runs before the reply,
// so that a retry finishes it. A local stay that ended by its own transfer needs no notice.
func (s *Service) notifyPreviousHolder(ctx context.Context, request *api.ConnectRequest, arrival connstate.Arrival) error {
	if arrival.Outcome != connstate.Moved || arrival.From == request.GetShard() || arrival.FromTransferred {
		return nil
	}
	return s.config.Relay.Notify(ctx, arrival.From, &api.Delivery{
		Kind: relay.KindMoved, Id: noticeID(request), Origin: request.GetShard(), Sender: request.GetIdentity(),
		Connection: arrival.FromConnection, ForShard: true,
	})
}

// noticeID is the same for every retry of a request that has an id.
func noticeID(request *api.ConnectRequest) string {
	if request.GetRequestId() == "" {
		return rand.Text()
	}
	// These fields differ from one retry to the next.
	stable := proto.CloneOf(request)
	stable.Intervals = nil
	stable.AgeMs = 0
	stable.LastLift = 0
	return relay.NameOf(stable)
}

// finishConnect records how the hand-over went, and returns the reply.
func (s *Service) finishConnect(connect connstate.Connect, arrival connstate.Arrival) *api.ConnectResponse {
	s.recordHandover(connect, arrival)
	return &api.ConnectResponse{
		Outcome: string(arrival.Outcome), Send: arrival.Send, Handover: string(arrival.Handover), Intervals: s.holderIntervals(arrival.Intervals),
	}
}

// recordHandover counts a hand-over that is over, and puts a missed one into the history.
func (s *Service) recordHandover(connect connstate.Connect, arrival connstate.Arrival) {
	involvesLocalStay := connect.Local || arrival.Handover != connstate.HandoverNone
	keptStay := connect.Resume && arrival.Outcome == connstate.Unchanged
	if !involvesLocalStay || keptStay || arrival.Outcome == connstate.Stale || arrival.Handover == connstate.HandoverPending {
		return
	}
	s.config.Metrics.Handovers.WithLabelValues(string(arrival.Handover)).Inc()
	if arrival.Handover == connstate.HandoverMissed {
		owing := cmp.Or(strings.Join(arrival.Owing, ", "), "an earlier shard")
		s.config.Recorder.Move(&api.Activity{
			Kind: history.KindMissedHandover, Shard: connect.Shard, Identity: connect.Identity, Connection: connect.Connection, FromShard: arrival.From,
			Message: fmt.Sprintf("missed the hand-over: %s did not give up the player's intervals in time", owing),
		})
	}
}

// Disconnect clears an identity, or starts its transfer.
func (s *Service) Disconnect(ctx context.Context, request *api.DisconnectRequest) (*api.DisconnectResponse, error) {
	carried, carriedErr := s.parseIntervals(request)
	if err := cmp.Or(validateStay(request), service.Optional("request_id", request.GetRequestId()), carriedErr); err != nil {
		return nil, err
	}
	stay := stayOf(request)
	outcome, err := s.config.Store.Disconnect(context.WithoutCancel(ctx), connstate.Disconnect{
		Stay: stay, Transfer: request.GetTransfer(), Carried: &carried, RequestID: request.GetRequestId(),
	})
	if err != nil {
		return nil, s.config.Failures.StoreError("disconnect", err)
	}
	if outcome == connstate.Stale {
		// The stay may have been displaced, and have brought what a connect is waiting for.
		s.config.Events.Wake(handoverOf(stay.Identity))
	} else {
		s.config.Events.Publish(bus.Event{
			Kind: bus.Disconnect, Shard: stay.Shard, Identity: stay.Identity, Connection: stay.Connection, Transfer: request.GetTransfer(),
		})
	}
	return &api.DisconnectResponse{Outcome: string(outcome)}, nil
}

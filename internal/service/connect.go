package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/store/history"
)

const (
	// handoverPoll is the most that a lost wake-up delays a connect.
	handoverPoll = 100 * time.Millisecond
	// maxAgeMS is a year. An older stay counts as that old.
	maxAgeMS = 365 * 24 * 3600 * 1000
)

// Connect makes the request's shard the holder of an identity, and waits for what
// earlier local stays owe.
func (s *Service) Connect(ctx context.Context, request *api.ConnectRequest) (*api.ConnectResponse, error) {
	connect, err := s.readConnect(ctx, request)
	if err != nil {
		return nil, err
	}
	waiter := s.waiters.Add(handoverOf(connect.Identity))
	defer waiter.Close()

	arrival, err := s.startConnect(detach(ctx), request, connect)
	if err == nil && arrival.Outcome != connstate.Stale {
		// Before the reply, so that the shard's retry finishes it.
		err = s.relay.Landed(detach(ctx), connect.Identity)
	}
	for err == nil && arrival.Handover == connstate.HandoverPending {
		select {
		case <-waiter.Woken():
		case <-time.After(min(arrival.WaitLeft, handoverPoll)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		arrival, err = s.connectInStore(detach(ctx), connect)
	}
	if err != nil {
		return nil, s.storeError("connect", err)
	}
	return s.answerConnect(connect, arrival), nil
}

// readConnect checks a request, and returns it as the store takes it.
func (s *Service) readConnect(ctx context.Context, request *api.ConnectRequest) (connstate.Connect, error) {
	fields := []field{optional("mission", request.GetMission()), optional("request_id", request.GetRequestId())}
	for _, module := range request.GetClaim() {
		fields = append(fields, need("each entry of claim", module))
	}
	stay, stayErr := s.admitStay(request, fields...)
	carried, carriedErr := s.carried(request)
	err := cmp.Or(stayErr, s.admitAliases(request.GetAliases()), carriedErr, checkLocalFields(request))
	if err == nil && request.GetLocal() {
		err = s.requireLocalFormat(ctx)
	}
	connect := connstate.Connect{
		Stay: stay, Mission: request.GetMission(), FreshClient: request.GetFreshClient(), Claim: request.GetClaim(),
		Resume: request.GetResume(), Age: time.Duration(min(request.GetAgeMs(), maxAgeMS)) * time.Millisecond,
		Local: request.GetLocal(), Carried: carried, RequestID: request.GetRequestId(),
	}
	if connect.RequestID == "" {
		// The node itself repeats the request while it waits for a hand-over.
		connect.RequestID = rand.Text()
	}
	return connect, err
}

func checkLocalFields(request *api.ConnectRequest) error {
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

// startConnect makes the connect and tells of it, without waiting for its hand-over.
func (s *Service) startConnect(ctx context.Context, request *api.ConnectRequest, connect connstate.Connect) (connstate.Arrival, error) {
	arrival, err := s.connectInStore(ctx, connect)
	if err != nil {
		return arrival, err
	}
	// A shard repeats a connect to ask about its hand-over, which is no news.
	asksAgain := arrival.Repeated && arrival.Handover != connstate.HandoverNone
	if !asksAgain {
		s.announceConnect(request, arrival)
	}
	return arrival, s.tellPreviousHolder(ctx, request, arrival)
}

func (s *Service) connectInStore(ctx context.Context, connect connstate.Connect) (connstate.Arrival, error) {
	arrival, err := s.Store.Connect(ctx, connect)
	for _, shard := range arrival.Notified {
		s.wake(noticesOf(shard))
	}
	return arrival, err
}

func (s *Service) announceConnect(request *api.ConnectRequest, arrival connstate.Arrival) {
	s.recordConnect(request, arrival.Outcome)
	if arrival.Outcome == connstate.Moved {
		s.announce(bus.Event{
			Kind: bus.Move, Shard: request.GetShard(), Identity: request.GetIdentity(), Connection: request.GetConnection(),
			Mission: request.GetMission(), FreshClient: request.GetFreshClient(), FromShard: arrival.From,
		})
	}
}

func (s *Service) answerConnect(connect connstate.Connect, arrival connstate.Arrival) *api.ConnectResponse {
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
	s.Metrics.Handovers.WithLabelValues(string(arrival.Handover)).Inc()
	if arrival.Handover == connstate.HandoverMissed {
		owing := cmp.Or(strings.Join(arrival.Owing, ", "), "an earlier shard")
		s.recorder.Move(&api.Activity{
			Kind: history.KindMissedHandover, Shard: connect.Shard, Identity: connect.Identity, Connection: connect.Connection, FromShard: arrival.From,
			Message: fmt.Sprintf("missed the hand-over: %s did not give up the player's intervals in time", owing),
		})
	}
}

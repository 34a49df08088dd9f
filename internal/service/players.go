package service

import (
	"context"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/connstate"
)

type stayRequest interface {
	GetShard() string
	GetIdentity() string
	GetConnection() string
}

func (s *Service) admitStay(request stayRequest, more ...field) (connstate.Stay, error) {
	stay := connstate.Stay{Shard: request.GetShard(), Identity: request.GetIdentity(), Connection: request.GetConnection()}
	fields := []field{need("shard", stay.Shard), need("identity", stay.Identity), optional("connection", stay.Connection)}
	return stay, s.admit(append(fields, more...)...)
}

// Disconnect clears an identity, or starts its transfer.
func (s *Service) Disconnect(ctx context.Context, request *api.DisconnectRequest) (*api.DisconnectResponse, error) {
	stay, err := s.admitStay(request, optional("request_id", request.GetRequestId()))
	if err != nil {
		return nil, err
	}
	carried, err := s.carried(request)
	if err != nil {
		return nil, err
	}
	outcome, err := s.Store.Disconnect(detach(ctx), connstate.Disconnect{
		Stay: stay, Transfer: request.GetTransfer(), Carried: &carried, RequestID: request.GetRequestId(),
	})
	if err != nil {
		return nil, s.storeError("disconnect", err)
	}
	if outcome == connstate.Stale {
		// The stay may have been displaced, and have paid what a connect is waiting for.
		s.wake(handoverOf(stay.Identity))
	} else {
		s.announce(bus.Event{Kind: bus.Disconnect, Shard: stay.Shard, Identity: stay.Identity, Connection: stay.Connection, Transfer: request.GetTransfer()})
	}
	return &api.DisconnectResponse{Outcome: string(outcome)}, nil
}

type markRequest interface {
	stayRequest
	GetModule() string
}

func (s *Service) mark(ctx context.Context, action connstate.MarkAction, request markRequest, claimID, requestID string) (connstate.MarkResult, error) {
	stay, err := s.admitStay(request, need("module", request.GetModule()), optional("claim_id", claimID), optional("request_id", requestID))
	if err != nil {
		return connstate.MarkResult{}, err
	}
	result, err := s.Store.Mark(detach(ctx), connstate.Mark{Stay: stay, Action: action, Module: request.GetModule(), ClaimID: claimID, RequestID: requestID})
	if err != nil {
		return result, s.storeError(string(action), err)
	}
	return result, nil
}

// ShouldSend asks whether a module's one-time data has yet to be sent.
func (s *Service) ShouldSend(ctx context.Context, request *api.ShouldSendRequest) (*api.ShouldSendResponse, error) {
	result, err := s.mark(ctx, connstate.ShouldSend, request, "", "")
	return &api.ShouldSendResponse{Send: result.Send, Stale: result.Stale}, err
}

// MarkSent records that a module's one-time data was sent.
func (s *Service) MarkSent(ctx context.Context, request *api.MarkSentRequest) (*api.MarkSentResponse, error) {
	result, err := s.mark(ctx, connstate.MarkSent, request, "", request.GetRequestId())
	return &api.MarkSentResponse{Stale: result.Stale}, err
}

// Claim asks and marks in one step.
func (s *Service) Claim(ctx context.Context, request *api.ClaimRequest) (*api.ClaimResponse, error) {
	result, err := s.mark(ctx, connstate.Claim, request, request.GetClaimId(), request.GetRequestId())
	return &api.ClaimResponse{Send: result.Send, Stale: result.Stale}, err
}

// Release takes a mark back.
func (s *Service) Release(ctx context.Context, request *api.ReleaseRequest) (*api.ReleaseResponse, error) {
	result, err := s.mark(ctx, connstate.Release, request, request.GetClaimId(), request.GetRequestId())
	return &api.ReleaseResponse{Stale: result.Stale}, err
}

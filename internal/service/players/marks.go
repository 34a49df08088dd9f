package players

import (
	"cmp"
	"context"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service"
)

// A markRequest names one mark of one stay.
type markRequest interface {
	stayRequest
	GetModule() string
}

func (s *Service) mark(ctx context.Context, action connstate.MarkAction, request markRequest, claimID, requestID string) (connstate.MarkResult, error) {
	err := cmp.Or(
		validateStay(request),
		service.Required("module", request.GetModule()),
		service.Optional("claim_id", claimID),
		service.Optional("request_id", requestID),
	)
	if err != nil {
		return connstate.MarkResult{}, err
	}
	mark := connstate.Mark{Stay: stayOf(request), Action: action, Module: request.GetModule(), ClaimID: claimID, RequestID: requestID}
	result, err := s.config.Store.Mark(context.WithoutCancel(ctx), mark)
	if err != nil {
		return result, s.config.Failures.StoreError(string(action), err)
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

// Claim is ShouldSend and MarkSent in one step, so that only one caller wins.
func (s *Service) Claim(ctx context.Context, request *api.ClaimRequest) (*api.ClaimResponse, error) {
	result, err := s.mark(ctx, connstate.Claim, request, request.GetClaimId(), request.GetRequestId())
	return &api.ClaimResponse{Send: result.Send, Stale: result.Stale}, err
}

// Release removes a mark, so that the data is sent again.
func (s *Service) Release(ctx context.Context, request *api.ReleaseRequest) (*api.ReleaseResponse, error) {
	result, err := s.mark(ctx, connstate.Release, request, request.GetClaimId(), request.GetRequestId())
	return &api.ReleaseResponse{Stale: result.Stale}, err
}

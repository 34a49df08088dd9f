package service

import (
	"cmp"
	"context"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

// ReportVerdicts takes the verdicts that a client library gave by itself.
func (s *Service) ReportVerdicts(ctx context.Context, request *api.ReportVerdictsRequest) (*api.ReportVerdictsResponse, error) {
	if err := cmp.Or(s.admit(need("shard", request.GetShard()), optional("request_id", request.GetRequestId())), checkReport(request)); err != nil {
		return nil, err
	}
	if s.recorder.Tally == nil {
		return &api.ReportVerdictsResponse{}, nil
	}
	if request.GetRequestId() != "" {
		first, err := s.History.FirstReport(detach(ctx), request.GetShard(), request.GetRequestId())
		if err != nil {
			return nil, s.storeError("history", err)
		}
		if !first {
			return &api.ReportVerdictsResponse{}, nil
		}
	}
	for _, entry := range request.GetVerdicts() {
		verdict := tally.Verdict{RPCID: entry.GetRpcId(), Reason: tally.KnownReason(entry.GetReason()), Shadow: entry.GetShadow()}
		if verdict.Reason == "" || entry.GetIdentity()+entry.GetMessage() == "" {
			s.recorder.Count(verdict, int64(entry.GetCount()))
		} else {
			s.recorder.Refuse(request.GetShard(), entry.GetIdentity(), verdict, int64(entry.GetCount()), entry.GetMessage)
		}
	}
	s.recorder.DroppedElsewhere(int64(request.GetDropped()))
	return &api.ReportVerdictsResponse{}, nil
}

// checkReport lets a bad identity pass: that may be just why its call was refused.
func checkReport(request *api.ReportVerdictsRequest) error {
	if size := len(request.GetVerdicts()); size > registry.MaxCalls {
		return api.Errorf(api.CodeLimitExceeded, "verdicts has %d entries; the limit is %d", size, registry.MaxCalls)
	}
	if request.GetDropped() < 0 {
		return api.Errorf(api.CodeInvalidArgument, "dropped must not be negative")
	}
	for i, entry := range request.GetVerdicts() {
		switch {
		case entry.GetCount() < 1:
			return api.Errorf(api.CodeInvalidArgument, "verdicts[%d].count must be at least 1, not %d", i, entry.GetCount())
		case entry.GetShadow() && entry.GetReason() == "":
			return api.Errorf(api.CodeInvalidArgument, "verdicts[%d] has shadow, and so needs a reason", i)
		}
	}
	return nil
}

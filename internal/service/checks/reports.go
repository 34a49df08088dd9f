package checks

import (
	"cmp"
	"context"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/shared/itemfault"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/registry"
)

// ReportPayloadFailure counts and logs a payload that a shard could not read.
func (s *Service) ReportPayloadFailure(_ context.Context, request *api.ReportPayloadFailureRequest) (*api.ReportPayloadFailureResponse, error) {
	if err := cmp.Or(service.Required("shard", request.GetShard()), service.Optional("identity", request.GetIdentity())); err != nil {
		return nil, err
	}
	s.config.Metrics.PayloadFailures.Inc()
	name := cmp.Or(service.RPCName(s.config.Replica, request.GetRpcId()), "an unregistered id")
	s.verdicts.PayloadFailed(request.GetShard(), request.GetIdentity(), request.GetRpcId(), name)
	return &api.ReportPayloadFailureResponse{}, nil
}

// ReportVerdicts puts the verdicts that a client gave by itself into the history. The client
// has logged them already.
func (s *Service) ReportVerdicts(ctx context.Context, request *api.ReportVerdictsRequest) (*api.ReportVerdictsResponse, error) {
	if err := validateReport(request); err != nil {
		return nil, err
	}
	entries, failures := validEntries(request.GetVerdicts())
	reply := &api.ReportVerdictsResponse{Failures: failures}
	counts := s.config.Recorder.Tally
	if counts == nil {
		return reply, nil
	}
	if request.GetRequestId() != "" {
		isNew, err := s.config.History.FirstReport(context.WithoutCancel(ctx), request.GetShard(), request.GetRequestId())
		if err != nil {
			return nil, s.config.Failures.StoreError("history", err)
		}
		if !isNew {
			return reply, nil
		}
	}
	for _, entry := range entries {
		verdict := tally.Verdict{RPCID: entry.GetRpcId(), Reason: tally.KnownReason(entry.GetReason()), Shadow: entry.GetShadow()}
		anonymous := entry.GetIdentity() == "" && entry.GetMessage() == ""
		if verdict.Reason == "" || anonymous {
			counts.Count(verdict, int64(entry.GetCount()))
		} else {
			counts.AddRefusals(request.GetShard(), entry.GetIdentity(), verdict, int64(entry.GetCount()), entry.GetMessage)
		}
	}
	s.config.Recorder.DroppedElsewhere(int64(request.GetDropped()))
	return reply, nil
}

func validateReport(request *api.ReportVerdictsRequest) error {
	err := cmp.Or(
		service.Required("shard", request.GetShard()),
		service.Optional("request_id", request.GetRequestId()),
		service.MaxEntries("verdicts", len(request.GetVerdicts()), registry.MaxCalls),
	)
	if err != nil {
		return err
	}
	if request.GetDropped() < 0 {
		return api.Errorf(api.CodeInvalidArgument, "dropped must not be negative")
	}
	return nil
}

// validEntries separates a report's valid entries from the others.
func validEntries(all []*api.VerdictCount) (valid []*api.VerdictCount, failures []*api.BatchFailure) {
	for i, entry := range all {
		if err := cmp.Or(itemfault.Of(entry), validateEntry(entry)); err != nil {
			failures = append(failures, &api.BatchFailure{List: "verdicts", Index: service.Int32(i), Error: api.AsError(err)})
		} else {
			valid = append(valid, entry)
		}
	}
	return valid, failures
}

// validateEntry allows a bad identity: that may be just why its call was refused.
func validateEntry(entry *api.VerdictCount) error {
	switch {
	case entry.GetCount() < 1:
		return api.Errorf(api.CodeInvalidArgument, "count must be at least 1, not %d", entry.GetCount())
	case entry.GetShadow() && entry.GetReason() == "":
		return api.Errorf(api.CodeInvalidArgument, "an entry with shadow needs a reason")
	default:
		return nil
	}
}

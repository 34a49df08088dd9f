package service

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/refusals"
	"github.com/shardwarden/shardwarden/ratestore"
	"github.com/shardwarden/shardwarden/registry"
)

const callRefused = "call refused"

// A ratedCall has passed the stateless rules, and waits for the store.
type ratedCall struct {
	def     *registry.Definition
	verdict *api.Verdict
}

// Check judges calls: the stateless rules here, then the rate in the store.
func (s *Service) Check(ctx context.Context, request *api.CheckRequest) (*api.CheckResponse, error) {
	verdicts, err := s.CheckBatch(ctx, &api.CheckStreamRequest{Shard: request.GetShard(), Calls: request.GetCalls()})
	return &api.CheckResponse{Verdicts: verdicts}, err
}

// CheckBatch is Check that also takes calls which need only the rate rule.
func (s *Service) CheckBatch(ctx context.Context, request *api.CheckStreamRequest) ([]*api.Verdict, error) {
	started, shard, calls, passed := time.Now(), request.GetShard(), request.GetCalls(), request.GetPassed()
	if err := s.admit(need("shard", shard)); err != nil {
		return nil, err
	}
	count := len(calls) + len(passed)
	if count > registry.MaxCalls {
		return nil, api.Errorf(api.CodeLimitExceeded, "calls has %d entries; the limit is %d", count, registry.MaxCalls)
	}
	view := s.Cluster.State().Registry
	// An unknown id may have been registered through another node just now.
	if anyUnknown(view, calls) || anyUnknown(view, passed) {
		view, _ = s.currentRegistry(ctx)
	}

	storage, verdicts := make([]api.Verdict, count), make([]*api.Verdict, count)
	rated, attempts := make([]ratedCall, 0, count), make([]ratestore.Attempt, 0, count)
	for i := range verdicts {
		verdict, attempt := &storage[i], ratestore.Attempt{Shard: shard}
		var def *registry.Definition
		if verdicts[i] = verdict; i < len(calls) {
			call := calls[i]
			attempt.RPCID, attempt.Identity, attempt.Target, attempt.CallID = call.GetRpcId(), call.GetSender().GetIdentity(), call.GetTarget().GetId(), call.GetCallId()
			def = view.Definition(attempt.RPCID)
			verdict.Reason, verdict.Message = judge(def, call)
		} else {
			call := passed[i-len(calls)]
			attempt.RPCID, attempt.Identity, attempt.Target, attempt.CallID = call.GetRpcId(), call.GetIdentity(), call.GetTargetId(), call.GetCallId()
			def = view.Definition(attempt.RPCID)
			verdict.Reason, verdict.Message = judgePassed(def, &attempt)
		}
		switch {
		case verdict.GetReason() != "":
			s.refuse(def, verdict, &refusals.Entry{Shard: shard, Identity: attempt.Identity, RPCID: attempt.RPCID})
		case def.MinIntervalMS == 0:
			s.accept(def, verdict)
		default:
			attempt.Interval, attempt.SurvivesDisconnect = time.Duration(def.MinIntervalMS)*time.Millisecond, def.SurvivesDisconnect
			rated, attempts = append(rated, ratedCall{def, verdict}), append(attempts, attempt)
		}
	}
	if len(attempts) > 0 {
		results := s.limiter.Check(detach(ctx), attempts)
		for i := range results {
			s.settle(rated[i], &attempts[i], &results[i])
		}
	}
	s.Metrics.CheckSeconds.Observe(time.Since(started).Seconds())
	return verdicts, nil
}

func anyUnknown[Call interface{ GetRpcId() int32 }](view *registry.Registry, calls []Call) bool {
	return slices.ContainsFunc(calls, func(call Call) bool { return view.Definition(call.GetRpcId()) == nil })
}

// judgePassed leaves only the limits, and that the id is still registered.
func judgePassed(def *registry.Definition, attempt *ratestore.Attempt) (reason, message string) {
	ruling := registry.Judge(nil, &registry.Call{
		RPCID: attempt.RPCID, CallID: attempt.CallID, Sender: registry.Sender{Identity: attempt.Identity}, Target: registry.Target{ID: attempt.Target},
	})
	if def != nil && ruling.Reason == registry.Unregistered {
		return "", ""
	}
	return string(ruling.Reason), ruling.Message()
}

func judge(def *registry.Definition, wire *api.Call) (reason, message string) {
	call, err := api.ToCall(wire)
	if err != nil {
		return string(registry.InvalidCall), err.Error()
	}
	ruling := registry.Judge(def, &call)
	return string(ruling.Reason), ruling.Message()
}

// settle turns the store's answer into the verdict.
func (s *Service) settle(call ratedCall, attempt *ratestore.Attempt, result *ratestore.Result) {
	def, verdict := call.def, call.verdict
	entry := refusals.Entry{Shard: attempt.Shard, Identity: attempt.Identity, RPCID: def.ID}
	switch result.Outcome {
	case ratestore.Accepted:
		s.accept(def, verdict)
	case ratestore.Limited:
		verdict.Reason, entry.Reason = string(registry.RateLimited), string(registry.RateLimited)
		// Rounded up, so that a caller who waits this long is not refused again.
		verdict.RetryAfterMs = int32(min((result.RetryAfter + time.Millisecond - 1).Milliseconds(), math.MaxInt32)) //nolint:gosec // capped
		verdict.Message = fmt.Sprintf("%s: %d ms of min_interval_ms %d are left for target %q",
			def.FullName(), verdict.GetRetryAfterMs(), def.MinIntervalMS, attempt.Target)
		s.Metrics.Verdict(def, entry.Reason)
		if !result.Warn {
			return
		}
		if turn, ok := s.refusals.AdmitSpaced(&entry, result.HeldBack); ok {
			s.refusals.Write(turn, callRefused, &entry, verdict.GetMessage())
		}
	case ratestore.TooMany:
		verdict.Reason = string(registry.TooManyIntervals)
		verdict.Message = fmt.Sprintf("%s: the sender has %d open intervals, which is the limit", def.FullName(), ratestore.MaxOpen)
		s.refuse(def, verdict, &entry)
	case ratestore.Failed:
		verdict.Message = api.AsError(s.storeError("check", result.Err)).GetMessage()
		if s.AllowOnStoreFailure {
			verdict.Accepted, verdict.Degraded = true, true
			s.Metrics.Verdict(def, "degraded")
			return
		}
		verdict.Reason = string(registry.Unavailable)
		s.refuse(def, verdict, &entry)
	}
}

func (s *Service) accept(def *registry.Definition, verdict *api.Verdict) {
	verdict.Accepted = true
	s.Metrics.Verdict(def, "accepted")
}

func (s *Service) refuse(def *registry.Definition, verdict *api.Verdict, entry *refusals.Entry) {
	entry.Reason = verdict.GetReason()
	s.Metrics.Verdict(def, entry.Reason)
	if turn, ok := s.refusals.Admit(entry); ok {
		s.refusals.Write(turn, callRefused, entry, verdict.GetMessage())
	}
}

// ReportPayloadFailure counts and logs a payload that a shard could not read.
func (s *Service) ReportPayloadFailure(_ context.Context, request *api.ReportPayloadFailureRequest) (*api.ReportPayloadFailureResponse, error) {
	if err := s.admit(need("shard", request.GetShard()), optional("identity", request.GetIdentity())); err != nil {
		return nil, err
	}
	s.Metrics.PayloadFailures.Inc()
	entry := &refusals.Entry{Reason: "payload_failure", Shard: request.GetShard(), Identity: request.GetIdentity(), RPCID: request.GetRpcId()}
	if turn, ok := s.refusals.Admit(entry); ok {
		name := "an unregistered id"
		if def := s.Cluster.State().Registry.Definition(entry.RPCID); def != nil {
			name = def.FullName()
		}
		s.refusals.Write(turn, "payload could not be read", entry, name)
	}
	return &api.ReportPayloadFailureResponse{}, nil
}

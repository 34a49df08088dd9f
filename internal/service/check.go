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
	started, shard, calls := time.Now(), request.GetShard(), request.GetCalls()
	if err := s.admit(need("shard", shard)); err != nil {
		return nil, err
	}
	if len(calls) > registry.MaxCalls {
		return nil, api.Errorf(api.CodeLimitExceeded, "calls has %d entries; the limit is %d", len(calls), registry.MaxCalls)
	}
	view := s.Cluster.State().Registry
	// An unknown id may have been registered through another node just now.
	if slices.ContainsFunc(calls, func(call *api.Call) bool { return view.Definition(call.GetRpcId()) == nil }) {
		view, _ = s.currentRegistry(ctx)
	}

	verdicts, reply := make([]api.Verdict, len(calls)), &api.CheckResponse{Verdicts: make([]*api.Verdict, len(calls))}
	rated, attempts := make([]ratedCall, 0, len(calls)), make([]ratestore.Attempt, 0, len(calls))
	for i, wire := range calls {
		def, verdict := view.Definition(wire.GetRpcId()), &verdicts[i]
		reply.Verdicts[i] = verdict
		if verdict.Reason, verdict.Message = judge(def, wire); verdict.GetReason() != "" {
			s.refuse(def, verdict, &refusals.Entry{Shard: shard, Identity: wire.GetSender().GetIdentity(), RPCID: wire.GetRpcId()})
			continue
		}
		if def.MinIntervalMS == 0 {
			s.accept(def, verdict)
			continue
		}
		rated = append(rated, ratedCall{def, verdict})
		attempts = append(attempts, ratestore.Attempt{
			Shard: shard, Identity: wire.GetSender().GetIdentity(), RPCID: def.ID, Target: wire.GetTarget().GetId(),
			CallID: wire.GetCallId(), Interval: time.Duration(def.MinIntervalMS) * time.Millisecond, SurvivesDisconnect: def.SurvivesDisconnect,
		})
	}
	if len(attempts) > 0 {
		for i, result := range s.limiter.Check(detach(ctx), attempts) {
			s.settle(rated[i], &attempts[i], &result)
		}
	}
	s.Metrics.CheckSeconds.Observe(time.Since(started).Seconds())
	return reply, nil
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

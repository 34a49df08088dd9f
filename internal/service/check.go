package service

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/passed"
	"github.com/shardwarden/shardwarden/internal/shared/refusals"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/ratestore"
	"github.com/shardwarden/shardwarden/registry"
)

// Check judges calls: the stateless rules here, then the rate in the store.
func (s *Service) Check(ctx context.Context, request *api.CheckRequest) (*api.CheckResponse, error) {
	reply, err := s.CheckBatch(ctx, &api.CheckStreamRequest{Shard: request.GetShard(), Calls: request.GetCalls()})
	return &api.CheckResponse{Verdicts: reply.GetVerdicts()}, err
}

// CheckBatch is Check that also takes calls which need only the rate rule.
func (s *Service) CheckBatch(ctx context.Context, request *api.CheckStreamRequest) (*api.CheckStreamResponse, error) {
	started, calls := time.Now(), request.GetCalls()
	if err := s.admit(need("shard", request.GetShard())); err != nil {
		return nil, err
	}
	attempts, err := attemptsOf(request)
	if err != nil {
		return nil, err
	}
	defined, known := lookUp(s.Cluster.State().Registry, attempts)
	if !known {
		// An unknown id may have been registered through another node just now.
		view, _ := s.currentRegistry(ctx)
		defined, _ = lookUp(view, attempts)
	}
	b := batch{Service: s}
	b.judge(ctx, calls, attempts, defined)
	s.Metrics.CheckSeconds.Observe(time.Since(started).Seconds())
	return &api.CheckStreamResponse{Verdicts: b.verdicts, Passed: int32(len(attempts) - len(calls)), Exceptions: b.exceptions}, nil //nolint:gosec // at most MaxCalls
}

// lookUp finds the definition of each attempt. Neighbours mostly share one.
func lookUp(view *registry.Registry, attempts []ratestore.Attempt) (calls []definedCall, allKnown bool) {
	calls, allKnown = make([]definedCall, len(attempts)), true
	var def *registry.Definition
	for i := range attempts {
		if def == nil || def.ID != attempts[i].RPCID {
			def = view.Definition(attempts[i].RPCID)
		}
		calls[i], allKnown = definedCall{def, i}, allKnown && def != nil
	}
	return calls, allKnown
}

// attemptsOf returns what the rate rule needs of each call, the passed ones last.
func attemptsOf(request *api.CheckStreamRequest) ([]ratestore.Attempt, error) {
	count, err := passed.Count(request.GetPassed())
	if count += len(request.GetCalls()); count > registry.MaxCalls {
		return nil, api.Errorf(api.CodeLimitExceeded, "calls has %d entries; the limit is %d", count, registry.MaxCalls)
	}
	attempts := make([]ratestore.Attempt, 0, count)
	add := func(call passed.Call) {
		attempts = append(attempts, ratestore.Attempt{
			Shard: request.GetShard(), Identity: call.Identity, RPCID: call.RPCID, Target: call.Target, Method: call.Method, CallID: call.CallID,
		})
	}
	for _, call := range request.GetCalls() {
		add(passed.Call{RPCID: call.GetRpcId(), Identity: call.GetSender().GetIdentity(), Target: call.GetTarget().GetId(), CallID: call.GetCallId(), Method: call.GetMethod()})
	}
	if err == nil {
		err = passed.Each(request.GetPassed(), add)
	}
	if err != nil {
		return nil, api.Errorf(api.CodeInvalidArgument, "%v", err)
	}
	return attempts, nil
}

// ReportPayloadFailure counts and logs a payload that a shard could not read.
func (s *Service) ReportPayloadFailure(_ context.Context, request *api.ReportPayloadFailureRequest) (*api.ReportPayloadFailureResponse, error) {
	if err := s.admit(need("shard", request.GetShard()), optional("identity", request.GetIdentity())); err != nil {
		return nil, err
	}
	s.Metrics.PayloadFailures.Inc()
	entry := &refusals.Entry{Reason: tally.PayloadFailure, Shard: request.GetShard(), Identity: request.GetIdentity(), RPCID: request.GetRpcId()}
	s.recordRefusal(entry, "the shard could not read the payload")
	if turn, ok := s.refusals.Admit(entry); ok {
		name := "an unregistered id"
		if def := s.Cluster.State().Registry.Definition(entry.RPCID); def != nil {
			name = def.FullName()
		}
		s.refusals.Write(turn, "payload could not be read", entry, name)
	}
	return &api.ReportPayloadFailureResponse{}, nil
}

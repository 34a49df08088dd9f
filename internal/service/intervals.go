package service

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/ratestore"
	"github.com/shardwarden/shardwarden/registry"
)

const (
	// localFormat is the first stored format whose nodes know local stays.
	localFormat = 2
	// longestInterval is the limit of min_interval_ms. A rule may have been that long when
	// an interval opened, whatever it is now.
	longestInterval = math.MaxInt32 * time.Millisecond
)

// requireLocalFormat fails while some member would misread the records of local stays.
func (s *Service) requireLocalFormat(ctx context.Context) error {
	return clusterError(s.Cluster.RequireFormat(ctx, localFormat))
}

// applyRule gives an attempt what its definition says about the rate.
func applyRule(attempt *ratestore.Attempt, def *registry.Definition) {
	attempt.Interval = time.Duration(def.MinIntervalMS) * time.Millisecond
	attempt.Tolerance = time.Duration(def.ToleranceMS) * time.Millisecond
	attempt.Burst = def.Burst
	attempt.SurvivesDisconnect = def.SurvivesDisconnect
	attempt.AnyTarget = def.RateScope == registry.ScopeIdentity
	attempt.PerShard = def.RateScope == registry.ScopeShardTarget
}

// A carrier is a request in which a local stay brings intervals.
type carrier interface {
	GetIntervals() []*api.OpenInterval
	GetLastLift() int64
}

// carried checks a stay's intervals, and returns them as the store takes them. It
// leaves out those that only the store may open.
func (s *Service) carried(request carrier) (connstate.Carried, error) {
	carried := connstate.Carried{LastLift: request.GetLastLift()}
	if count := len(request.GetIntervals()); count > ratestore.MaxOpen {
		return carried, api.Errorf(api.CodeLimitExceeded, "intervals has %d entries; the limit is %d", count, ratestore.MaxOpen)
	}
	view := s.Cluster.State().Registry
	for i, wire := range request.GetIntervals() {
		var rule ratestore.Attempt
		def := view.Definition(wire.GetRpcId())
		if def != nil {
			applyRule(&rule, def)
		}
		if err := checkInterval(wire, longestInterval+rule.Slack()); err != nil {
			failure := api.AsError(err)
			return carried, api.Errorf(failure.GetCode(), "intervals[%d]: %s", i, failure.GetMessage())
		}
		if def != nil && def.ClusterDecides() {
			continue
		}
		carried.Intervals = append(carried.Intervals, ratestore.Carried{
			Key:   ratestore.Key{RPCID: wire.GetRpcId(), Target: wire.GetTargetId(), Method: wire.GetMethod(), Shard: wire.GetShard()},
			Left:  time.Duration(max(wire.GetLeftMs(), 0)) * time.Millisecond,
			Slack: rule.Slack(),
		})
	}
	return carried, nil
}

func checkInterval(wire *api.OpenInterval, longest time.Duration) error {
	if wire.GetRpcId() == 0 {
		return api.Errorf(api.CodeInvalidArgument, "rpc_id is required")
	}
	if wire.GetLeftMs() > longest.Milliseconds() {
		return api.Errorf(api.CodeInvalidArgument, "left_ms is %d, which is longer than any interval; it is the time left, not a deadline", wire.GetLeftMs())
	}
	return cmp.Or(
		registry.CheckText("target_id", wire.GetTargetId()),
		registry.CheckText("method", wire.GetMethod()),
		registry.CheckText("shard", wire.GetShard()),
	)
}

// holderIntervals returns the intervals that a local stay decides, in their wire form.
func (s *Service) holderIntervals(all []ratestore.OpenInterval) (intervals []*api.OpenInterval) {
	view := s.Cluster.State().Registry
	for _, open := range all {
		def := view.Definition(open.RPCID)
		if def == nil || !def.ClusterDecides() {
			intervals = append(intervals, s.wireInterval(open))
		}
	}
	return intervals
}

func (s *Service) wireInterval(open ratestore.OpenInterval) *api.OpenInterval {
	return &api.OpenInterval{
		RpcId: open.RPCID, Rpc: s.rpcName(open.RPCID), TargetId: open.Target, Method: open.Method, Shard: open.Shard,
		LeftMs: (open.Left + time.Millisecond - 1).Milliseconds(), SurvivesDisconnect: open.SurvivesDisconnect,
	}
}

// writeOpened stores what a local stay has opened.
func (s *Service) writeOpened(ctx context.Context, shard string, opened *api.OpenedIntervals) error {
	stay := connstate.Stay{Shard: shard, Identity: opened.GetIdentity(), Connection: opened.GetConnection()}
	carried, carriedErr := s.carried(opened)
	if err := cmp.Or(s.admit(need("identity", stay.Identity), need("connection", stay.Connection)), carriedErr); err != nil {
		return err
	}
	if err := s.Store.WriteOpened(detach(ctx), stay, carried); err != nil {
		return s.storeError("opened", err)
	}
	return nil
}

// takeBack undoes the interval of a call whose verdict never reached the game.
func (s *Service) takeBack(ctx context.Context, shard string, request *api.TakeBack) error {
	attempt := ratestore.Attempt{
		Shard: shard, Identity: request.GetIdentity(), RPCID: request.GetRpcId(),
		Target: request.GetTargetId(), Method: request.GetMethod(), CallID: request.GetCallId(),
	}
	err := s.admit(need("call_id", attempt.CallID), optional("identity", attempt.Identity), optional("target_id", attempt.Target), optional("method", attempt.Method))
	if err != nil {
		return err
	}
	def := s.Cluster.State().Registry.Definition(attempt.RPCID)
	if def == nil {
		return api.Errorf(api.CodeNotFound, "id %d has no definition", attempt.RPCID)
	}
	applyRule(&attempt, def)
	if err := s.Store.TakeBack(detach(ctx), attempt); err != nil {
		return s.storeError("take_back", err)
	}
	s.limiter.Forget(attempt.Identity)
	return nil
}

package players

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/shared/itemfault"
	"github.com/shardwarden/shardwarden/ratestore"
)

// longestInterval is the limit of min_interval_ms. A rule may have been that long when an
// interval opened, whatever it is today.
const longestInterval = math.MaxInt32 * time.Millisecond

// An intervalsRequest is a request in which a local stay brings intervals.
type intervalsRequest interface {
	GetIntervals() []*api.OpenInterval
	GetLastLift() int64
}

// parseIntervals validates a stay's intervals, and returns them as the store takes them. It
// leaves out those that only the store may open.
func (s *Service) parseIntervals(request intervalsRequest) (connstate.Carried, error) {
	carried := connstate.Carried{LastLift: request.GetLastLift()}
	if err := service.MaxEntries("intervals", len(request.GetIntervals()), ratestore.MaxOpen); err != nil {
		return carried, err
	}
	view := s.config.Cluster.State().Registry
	for i, wire := range request.GetIntervals() {
		var rule ratestore.Attempt
		def := view.Definition(wire.GetRpcId())
		if def != nil {
			service.SetRateRule(&rule, def)
		}
		if err := validateInterval(wire, longestInterval+rule.Slack()); err != nil {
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

func validateInterval(wire *api.OpenInterval, longest time.Duration) error {
	if wire.GetRpcId() == 0 {
		return api.Errorf(api.CodeInvalidArgument, "rpc_id is required")
	}
	if wire.GetLeftMs() > longest.Milliseconds() {
		return api.Errorf(api.CodeInvalidArgument, "left_ms is %d, which is longer than any interval; it is the time left, not a deadline", wire.GetLeftMs())
	}
	return cmp.Or(
		service.Optional("target_id", wire.GetTargetId()),
		service.Optional("method", wire.GetMethod()),
		service.Optional("shard", wire.GetShard()),
	)
}

// holderIntervals returns the intervals that a local stay decides, in their wire form.
func (s *Service) holderIntervals(all []ratestore.OpenInterval) (intervals []*api.OpenInterval) {
	view := s.config.Cluster.State().Registry
	for _, open := range all {
		def := view.Definition(open.RPCID)
		if def == nil || !def.ClusterDecides() {
			intervals = append(intervals, service.FromInterval(s.config.Cluster, open))
		}
	}
	return intervals
}

// writeOpened stores the intervals that a local stay has opened.
func (s *Service) writeOpened(ctx context.Context, shard string, opened *api.OpenedIntervals) error {
	stay := connstate.Stay{Shard: shard, Identity: opened.GetIdentity(), Connection: opened.GetConnection()}
	carried, carriedErr := s.parseIntervals(opened)
	if err := cmp.Or(itemfault.Of(opened), service.Required("identity", stay.Identity), service.Required("connection", stay.Connection), carriedErr); err != nil {
		return err
	}
	if err := s.config.Store.WriteOpened(context.WithoutCancel(ctx), stay, carried); err != nil {
		return s.config.Failures.StoreError("opened", err)
	}
	return nil
}

// takeBack undoes the interval of a call whose verdict never reached the game.
func (s *Service) takeBack(ctx context.Context, shard string, request *api.TakeBack) error {
	attempt := ratestore.Attempt{
		Shard: shard, Identity: request.GetIdentity(), RPCID: request.GetRpcId(),
		Target: request.GetTargetId(), Method: request.GetMethod(), CallID: request.GetCallId(),
	}
	err := cmp.Or(
		itemfault.Of(request),
		service.Required("call_id", attempt.CallID),
		service.Optional("identity", attempt.Identity),
		service.Optional("target_id", attempt.Target),
		service.Optional("method", attempt.Method),
	)
	if err != nil {
		return err
	}
	def := s.config.Cluster.State().Registry.Definition(attempt.RPCID)
	if def == nil {
		return api.Errorf(api.CodeNotFound, "id %d has no definition", attempt.RPCID)
	}
	service.SetRateRule(&attempt, def)
	if err := s.config.Store.TakeBack(context.WithoutCancel(ctx), attempt); err != nil {
		return s.config.Failures.StoreError("take_back", err)
	}
	s.config.Limiter.Forget(attempt.Identity)
	return nil
}

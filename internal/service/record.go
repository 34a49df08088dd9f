package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/bus"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/store/history"
)

const maxAliases = 8

func (s *Service) newRecorder() *history.Recorder {
	return history.NewRecorder(s.History, history.Hooks{
		Node:    s.Cluster.ID(),
		Defined: func(id int32) bool { return s.Cluster.State().Registry.Definition(id) != nil },
		Abuse:   s.raiseAbuse,
		Dropped: func(count int64, cause error) {
			if cause == nil {
				s.Metrics.HistoryFull.Add(float64(count))
				return
			}
			s.Metrics.HistoryFailed.Add(float64(count))
			s.Warn("could not write the history", s.storeError("history", cause))
		},
	})
}

// Record writes the history until ctx ends. Every open node runs it.
func (s *Service) Record(ctx context.Context) { s.recorder.Run(ctx) }

// FlushHistory is for a node that has answered its last request.
func (s *Service) FlushHistory(ctx context.Context) { s.recorder.Flush(ctx) }

func (s *Service) admitAliases(aliases []string) error {
	if len(aliases) > maxAliases {
		return api.Errorf(api.CodeLimitExceeded, "aliases has %d entries; the limit is %d", len(aliases), maxAliases)
	}
	var fields []field
	for _, alias := range aliases {
		fields = append(fields, optional("each entry of aliases", alias))
	}
	return s.admit(fields...)
}

// recordConnect takes down what [Service.announce] does not.
func (s *Service) recordConnect(request *api.ConnectRequest, outcome connstate.Outcome) {
	if outcome == connstate.Stale {
		return
	}
	activity := &api.Activity{Kind: history.KindConnect, Shard: request.GetShard(), Identity: request.GetIdentity(), Connection: request.GetConnection()}
	switch outcome {
	case connstate.Arrived:
		activity.Message = "connected"
	case connstate.Reconnected:
		activity.Message = "connected again"
	default:
		s.recorder.Alias(request.GetIdentity(), request.GetAliases()...)
		return
	}
	s.recorder.Move(activity, request.GetAliases()...)
}

func (s *Service) recordEvent(event *bus.Event) {
	activity := &api.Activity{
		Kind: string(event.Kind), Shard: event.Shard, Identity: event.Identity, Message: s.describe(event),
		Connection: event.Connection, FromShard: event.FromShard, Transfer: event.Transfer,
		RpcId: event.RPCID, Reason: event.Reason, Count: int64(max(event.Cleared, event.Refusals)),
	}
	if event.Kind == bus.Move || event.Kind == bus.Disconnect {
		s.recorder.Move(activity)
	} else {
		s.recorder.Event(activity)
	}
}

func (s *Service) describe(event *bus.Event) string {
	switch {
	case event.Kind == bus.Move:
		return "moved here from " + event.FromShard
	case event.Kind == bus.Disconnect && event.Transfer:
		return "left for another shard"
	case event.Kind == bus.Disconnect:
		return "disconnected"
	case event.Kind == bus.Clear:
		return "an operator lifted intervals or marks"
	case event.Kind == bus.Abuse:
		rpc := cmp.Or(s.rpcName(event.RPCID), fmt.Sprint("id ", event.RPCID))
		return fmt.Sprintf("%d refusals in a minute, mostly %s %s", event.Refusals, rpc, event.Reason)
	case event.All:
		return fmt.Sprintf("all missions finished; players cleared: %d", event.Cleared)
	default:
		return fmt.Sprintf("mission %q finished (%s); players cleared: %d", event.Mission, event.Cause, event.Cleared)
	}
}

// raiseAbuse tells the shard that has the player, or else the one that refused.
func (s *Service) raiseAbuse(ctx context.Context, abuse history.Abuse) {
	event := bus.Event{
		Kind: bus.Abuse, Shard: abuse.Mostly.Shard, Identity: abuse.Identity,
		Refusals: count32(int(abuse.Refusals)), Reason: abuse.Mostly.Reason, RPCID: abuse.Mostly.RPCID,
	}
	if found, err := s.Store.Locate(ctx, abuse.Identity); err == nil && !found[0].InTransit {
		event.Shard = cmp.Or(found[0].Holder, event.Shard)
	}
	s.announce(event)
	notice := &api.Delivery{Id: rand.Text(), Kind: string(bus.Abuse), Sender: abuse.Identity, Text: s.describe(&event)}
	if err := s.notify(ctx, event.Shard, notice); err != nil {
		s.Warn("could not tell a shard of abuse", err)
	}
}

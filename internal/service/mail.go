package service

import (
	"context"
	"crypto/rand"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/connstate"
	"github.com/shardwarden/shardwarden/internal/auth/access"
	"github.com/shardwarden/shardwarden/internal/service/relay"
)

// smallSend is the memory that a send may take without asking.
const smallSend = 256 << 10

func (s *Service) newRelay() *relay.Relay {
	return relay.New(relay.Config{
		Boxes: s.Boxes, Players: s.Store, Count: s.Metrics.CountMessages,
		Wake: func(shards []string) { _ = s.Bus.Wake(s.Cluster.ID(), shards) }, // readers also look by themselves
		OnFull: func(owner string) {
			s.Warn("messages were turned away", api.Errorf(relay.Full, "too many wait for %q", owner))
		},
		Reserve: func(ctx context.Context, bytes int) (func(), error) {
			if bytes <= smallSend {
				return func() {}, nil
			}
			share, err := s.Memory.Batches.Take(ctx, access.CallerOf(ctx).ID(), bytes)
			return share.Return, err
		},
	})
}

func (s *Service) relayError(operation string, err error) error {
	if _, ours := errors.AsType[*api.Error](err); ours || err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return s.storeError(operation, err)
}

// notify puts a notice into a shard's inbox, once for each id.
func (s *Service) notify(ctx context.Context, shard string, notice *api.Delivery) error {
	return s.relay.Notify(ctx, shard, notice)
}

// tellPreviousHolder runs before the reply, so that the shard's retry finishes it. A
// local stay that ended by its own transfer needs no notice.
func (s *Service) tellPreviousHolder(ctx context.Context, request *api.ConnectRequest, arrival connstate.Arrival) error {
	s.relay.Attend(ctx, request.GetShard())
	if arrival.Outcome != connstate.Moved || arrival.From == request.GetShard() || arrival.FromTransferred {
		return nil
	}
	id := rand.Text()
	if request.GetRequestId() != "" {
		// The intervals and the age differ from one retry to the next.
		stable := proto.CloneOf(request)
		stable.Intervals, stable.AgeMs, stable.LastLift = nil, 0, 0
		id = relay.NameOf(stable)
	}
	return s.notify(ctx, arrival.From, &api.Delivery{
		Kind: relay.KindMoved, Id: id, Origin: request.GetShard(), Sender: request.GetIdentity(), Connection: arrival.FromConnection, ForShard: true,
	})
}

// HandBack routes deliveries again whose players have left the shard.
func (s *Service) HandBack(ctx context.Context, request *api.HandBackRequest) (*api.HandBackResponse, error) {
	if err := s.admit(need("shard", request.GetShard())); err != nil {
		return nil, err
	}
	reply, err := s.relay.HandBack(detach(ctx), request)
	return reply, s.relayError("hand_back", err)
}

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/registry"
)

// raceForMark has every shard claim one new mark at once.
func (s *shards) raceForMark(ctx context.Context) {
	identity := s.unique("contested")
	var racing sync.WaitGroup
	race := func(claim func() (bool, error)) {
		racing.Go(func() {
			start := s.now()
			won, err := claim()
			record(s.recorder, &s.history.Claims, history.Claim{Span: s.since(start), Mark: identity, Won: won, Unknown: err != nil})
		})
	}
	for _, shard := range s.clients {
		race(func() (bool, error) {
			claim, err := shard.Claim(ctx, client.Stay{Identity: identity}, module)
			return claim.Won, err
		})
	}
	race(func() (bool, error) {
		reply := &api.ClaimResponse{}
		err := pick(s.nodes).post(ctx, "/v1/marks/claim", &api.ClaimRequest{Shard: "http-racer", Identity: identity, Module: module}, reply)
		return reply.GetSend(), err
	})
	racing.Wait()
}

// stayWithLateMessages moves a player off a shard whose messages then come late
// and twice, and looks at what is left of the player's newest connection.
func (s *shards) stayWithLateMessages(ctx context.Context) {
	identity, laggard, home := s.unique("traveller"), s.unique("laggard"), pick(s.clients)
	start := s.now()
	first := &api.ConnectRequest{Shard: laggard, Identity: identity, Connection: "first", Mission: "only"}
	if s.insist(ctx, "/v1/players/connect", first, &api.ConnectResponse{}) != nil {
		return
	}
	// The second connection is replaced by a third on the same shard.
	second, err := home.Connect(ctx, identity, client.ConnectOptions{})
	if err != nil {
		return
	}
	newest, err := home.Connect(ctx, identity, client.ConnectOptions{Claim: []string{module}})
	cooldown := &registry.Call{RPCID: cooldownID, Sender: registry.Sender{Identity: identity}}
	if err != nil || !home.Check(ctx, cooldown).Accepted {
		return
	}

	late := []struct {
		path    string
		request proto.Message
	}{
		{"/v1/players/connect", first},
		{"/v1/players/disconnect", &api.DisconnectRequest{Shard: laggard, Identity: identity, Connection: "first", Transfer: roll(2) == 0}},
		{"/v1/players/disconnect", &api.DisconnectRequest{Shard: laggard, Identity: identity}},
		{"/v1/marks/release", &api.ReleaseRequest{Shard: laggard, Identity: identity, Module: module}},
		{"/v1/missions/finish", &api.FinishMissionRequest{Shard: laggard, Mission: "only"}},
		{"/v1/players/connect", &api.ConnectRequest{Shard: home.name, Identity: identity, Connection: second.Stay.Connection}},
		{"/v1/players/disconnect", &api.DisconnectRequest{Shard: home.name, Identity: identity, Connection: second.Stay.Connection}},
		{"/v1/marks/release", &api.ReleaseRequest{Shard: home.name, Identity: identity, Connection: second.Stay.Connection, Module: module}},
	}
	late = append(late, late...)
	for len(late) > 0 {
		next := roll(len(late))
		_ = pick(s.nodes).post(ctx, late[next].path, late[next].request, &api.ReleaseResponse{}) // the answers are not what is judged
		late = slices.Delete(late, next, next+1)
	}

	if damage, err := inspect(ctx, home, newest, cooldown); err == nil {
		record(s.recorder, &s.history.Moves, history.Move{Span: s.since(start), Identity: identity, Damage: damage})
	}
	_, _ = home.Disconnect(ctx, newest.Stay) // only to keep Redis small
}

func inspect(ctx context.Context, home *goShard, newest client.Arrival, cooldown *registry.Call) (damage string, _ error) {
	again, err := home.Connect(ctx, newest.Stay.Identity, client.ConnectOptions{Connection: newest.Stay.Connection, Claim: []string{module}})
	verdict := home.Check(ctx, cooldown)
	switch {
	case err != nil:
		return "", err
	case newest.Outcome != client.Reconnected || len(newest.Send) != 1:
		return fmt.Sprintf("its third connect was %s, and won %v", newest.Outcome, newest.Send), nil
	case again.Outcome != client.Unchanged:
		return "its connection was gone: connect said " + string(again.Outcome), nil
	case len(again.Send) > 0:
		return "its mark was gone", nil
	case verdict.Accepted:
		return "its interval was gone", nil
	case verdict.Reason != registry.RateLimited:
		return "", errors.New(verdict.Message())
	default:
		return "", nil
	}
}

// dieSilently starts a shard with one player, which is never heard from again.
// The run does not end until the player is cleared, or should long have been.
func (s *shards) dieSilently(ctx context.Context) (string, error) {
	shard, identity := s.unique("silent"), s.unique("stranded")
	start := s.now()
	beat := &api.HeartbeatRequest{Shard: shard, Mission: "only"}
	err := errors.Join(
		s.insist(ctx, "/v1/shards/heartbeat", beat, &api.HeartbeatResponse{}),
		s.insist(ctx, "/v1/players/connect", &api.ConnectRequest{Shard: shard, Identity: identity, Mission: "only", Claim: []string{module}}, &api.ConnectResponse{}))
	if err != nil {
		return shard, err
	}
	s.work.Go(func() {
		// Outages do not count against a shard, and a run is full of them.
		ctx, cancel := context.WithTimeout(s.life, 12*shardTimeout)
		defer cancel()
		probe, answer := &api.ShouldSendResponse{}, &api.HeartbeatResponse{}
		for !probe.GetSend() && pause(ctx, 100*time.Millisecond) {
			_ = s.insist(ctx, "/v1/marks/should-send", &api.ShouldSendRequest{Shard: shard, Identity: identity, Module: module}, probe) // fails only with ctx
		}
		span := s.since(start)
		beat.RequestId = "back"
		_ = s.insist(ctx, "/v1/shards/heartbeat", beat, answer)
		if s.life.Err() == nil || s.stopping.Load() {
			record(s.recorder, &s.history.Silences, history.Silence{Span: span, Shard: shard, Cleared: probe.GetSend(), Expired: answer.GetOutcome() == "expired"})
		}
	})
	return shard, nil
}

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

// timeoutLimit is how long to wait for a shard to time out. The shard timeout does not run
// during an outage, and a run has many.
const timeoutLimit = 12 * shardTimeout

// raceForMark has every shard claim one new mark at once.
func (w *workload) raceForMark(ctx context.Context) {
	identity := w.unique("contested")
	var racing sync.WaitGroup
	race := func(claim func() (bool, error)) {
		racing.Go(func() {
			start := w.now()
			won, err := claim()
			record(w.recorder, &w.history.Claims, history.Claim{Span: w.since(start), Mark: identity, Won: won, Unknown: err != nil})
		})
	}
	for _, shard := range w.clients {
		race(func() (bool, error) {
			claim, err := shard.Claim(ctx, client.Stay{Identity: identity}, module)
			return claim.Won, err
		})
	}
	race(func() (bool, error) {
		reply := &api.ClaimResponse{}
		err := pick(w.nodes).post(ctx, "/v1/marks/claim", &api.ClaimRequest{Shard: "http-racer", Identity: identity, Module: module}, reply)
		return reply.GetSend(), err
	})
	racing.Wait()
}

// moveWithLateRequests moves a player off a shard, and then sends requests about the old
// connections late, twice and in random order. The newest connection must be unharmed.
func (w *workload) moveWithLateRequests(ctx context.Context) {
	identity := w.unique("traveller")
	oldShard := w.unique("laggard")
	home := pick(w.clients)
	start := w.now()
	first := &api.ConnectRequest{Shard: oldShard, Identity: identity, Connection: "first", Mission: "only"}
	if w.postUntilAnswered(ctx, "/v1/players/connect", first, &api.ConnectResponse{}) != nil {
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
		{"/v1/players/disconnect", &api.DisconnectRequest{Shard: oldShard, Identity: identity, Connection: "first", Transfer: randomInt(2) == 0}},
		{"/v1/players/disconnect", &api.DisconnectRequest{Shard: oldShard, Identity: identity}},
		{"/v1/marks/release", &api.ReleaseRequest{Shard: oldShard, Identity: identity, Module: module}},
		{"/v1/missions/finish", &api.FinishMissionRequest{Shard: oldShard, Mission: "only"}},
		{"/v1/players/connect", &api.ConnectRequest{Shard: home.name, Identity: identity, Connection: second.Stay.Connection}},
		{"/v1/players/disconnect", &api.DisconnectRequest{Shard: home.name, Identity: identity, Connection: second.Stay.Connection}},
		{"/v1/marks/release", &api.ReleaseRequest{Shard: home.name, Identity: identity, Connection: second.Stay.Connection, Module: module}},
	}
	late = append(late, late...)
	for len(late) > 0 {
		next := randomInt(len(late))
		_ = pick(w.nodes).post(ctx, late[next].path, late[next].request, &api.ReleaseResponse{}) // the answers are not what is judged
		late = slices.Delete(late, next, next+1)
	}

	if damage, err := findDamage(ctx, home, newest, cooldown); err == nil {
		record(w.recorder, &w.history.Moves, history.Move{Span: w.since(start), Identity: identity, Damage: damage})
	}
	_, _ = home.Disconnect(ctx, newest.Stay) // only to keep Redis small
}

// findDamage describes what the newest connection has lost, or returns "".
func findDamage(ctx context.Context, home *goShard, newest client.Arrival, cooldown *registry.Call) (damage string, _ error) {
	again, err := home.Connect(ctx, newest.Stay.Identity, client.ConnectOptions{Connection: newest.Stay.Connection, Claim: []string{module}})
	verdict := home.Check(ctx, cooldown)
	if err != nil {
		return "", err
	}
	switch {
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

// startSilentShard starts a shard with one player, which is never heard from again.
// The run does not end until the player is cleared, or that is long overdue.
func (w *workload) startSilentShard(ctx context.Context) (string, error) {
	shard := w.unique("silent")
	identity := w.unique("stranded")
	start := w.now()
	beat := &api.HeartbeatRequest{Shard: shard, Mission: "only"}
	err := errors.Join(
		w.postUntilAnswered(ctx, "/v1/shards/heartbeat", beat, &api.HeartbeatResponse{}),
		w.postUntilAnswered(ctx, "/v1/players/connect", &api.ConnectRequest{Shard: shard, Identity: identity, Mission: "only", Claim: []string{module}}, &api.ConnectResponse{}))
	if err != nil {
		return shard, err
	}
	w.work.Go(func() {
		ctx, cancel := context.WithTimeout(w.life, timeoutLimit)
		defer cancel()
		probe := &api.ShouldSendResponse{}
		answer := &api.HeartbeatResponse{}
		for !probe.GetSend() && sleep(ctx, 100*time.Millisecond) {
			_ = w.postUntilAnswered(ctx, "/v1/marks/should-send", &api.ShouldSendRequest{Shard: shard, Identity: identity, Module: module}, probe) // fails only with ctx
		}
		span := w.since(start)
		beat.RequestId = "back"
		_ = w.postUntilAnswered(ctx, "/v1/shards/heartbeat", beat, answer)
		if w.life.Err() == nil || w.stopping.Load() {
			record(w.recorder, &w.history.Silences, history.Silence{Span: span, Shard: shard, Cleared: probe.GetSend(), Expired: answer.GetOutcome() == "expired"})
		}
	})
	return shard, nil
}

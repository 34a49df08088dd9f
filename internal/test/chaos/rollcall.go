package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/gameserver"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	pingID = 1004
	// rollCallLimit is the time that shards get to connect their players again.
	rollCallLimit = 10 * time.Second
)

// A bystander is a player who neither moves nor calls, so that only their shard can
// bring them back after Redis has lost them.
type bystander struct {
	shard *arenaShard
	key   client.Stay
}

func (s *shards) newBystander(identity string, shard *arenaShard) bystander {
	return bystander{shard, client.Stay{Identity: identity, Connection: s.unique("stay")}}
}

func (b bystander) ask(ctx context.Context, method string) (gameserver.Reply, error) {
	return ask(ctx, b.shard.control.Load(), method, gameserver.Request{Stay: b.key})
}

func (b bystander) end(ctx context.Context, logout bool) {
	_, _ = ask(ctx, b.shard.control.Load(), "End", gameserver.Request{Stay: b.key, Logout: logout}) // a dead shard fails the next step
}

// beginAll returns when every connect has been answered.
func beginAll(ctx context.Context, all []bystander) error {
	for _, b := range all {
		if _, err := b.ask(ctx, "Begin"); err != nil {
			return err
		}
	}
	return rig.Until(ctx, func() error {
		for _, b := range all {
			reply, err := b.ask(ctx, "Check")
			if !reply.Answered {
				return errors.Join(fmt.Errorf("%s has not arrived on %s", b.key.Identity, b.shard.name), err)
			}
		}
		return nil
	})
}

// callRoll waits until the bystanders are connected and get a message, and until the
// residents are connected. The judge of messages follows up on theirs.
func (s *shards) callRoll(ctx context.Context, bystanders []bystander) {
	var calling sync.WaitGroup
	for _, b := range bystanders {
		calling.Go(func() {
			s.callOne(ctx, b.key.Identity, func() error { return s.ping(ctx, b) })
			b.end(ctx, true)
		})
	}
	for _, shard := range s.clients {
		calling.Go(func() {
			s.callOne(ctx, residentOf(shard), func() error { return s.expectOn(ctx, shard.name, residentOf(shard)) })
		})
	}
	calling.Wait()
}

func (s *shards) callOne(ctx context.Context, identity string, check func() error) {
	start := s.now()
	err := check()
	for err != nil && s.now()-start < rollCallLimit && pause(ctx, leaderPoll) {
		err = check()
	}
	call := history.RollCall{Span: s.since(start), Identity: identity}
	if err != nil {
		call.Problem = err.Error()
	}
	record(s.recorder, &s.history.RollCalls, call)
}

func (s *shards) expectOn(ctx context.Context, shard, identity string) error {
	player, err := s.findPlayer(ctx, identity)
	if err == nil && (player.GetState() != "connected" || player.GetHolder() != shard) {
		return fmt.Errorf("it is on %s, but the cluster has it %s, with holder %q", shard, player.GetState(), player.GetHolder())
	}
	return err
}

// ping sends one more message, unless an earlier one has arrived.
func (s *shards) ping(ctx context.Context, b bystander) error {
	if err := s.expectOn(ctx, b.shard.name, b.key.Identity); err != nil {
		return err
	}
	reply, err := b.ask(ctx, "Check")
	if err != nil || reply.Pings > 0 {
		return err
	}
	message := &api.Message{RpcId: pingID, Type: "int", Json: "1", Identities: []string{b.key.Identity}}
	sent := &api.SendResponse{}
	err = pick(s.nodes).post(ctx, "/v1/messages/send", &api.SendRequest{Shard: "http-caller", Messages: []*api.Message{message}}, sent)
	return errors.Join(fmt.Errorf("it is connected on %s, but no message has reached it; the last had %v", b.shard.name, sent), err)
}

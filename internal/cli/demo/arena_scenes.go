package demo

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/shared/httpclient"
	"github.com/shardwarden/shardwarden/internal/shared/routes"
	"github.com/shardwarden/shardwarden/registry"
)

func (s *runner) fightAndMove(ctx context.Context) error {
	a := &s.arena
	if err := a.open(ctx, s.addresses()); err != nil {
		return err
	}
	if err := s.countShots(ctx, a.home); err != nil {
		return err
	}
	if err := s.cheatCalls(ctx, a.home, "eve heals", healID, ""); err != nil {
		return err
	}
	if err := s.cheatCalls(ctx, a.home, "eve opens a chest", openChestID, ""); err != nil {
		return err
	}
	return s.logInTwice(ctx, a.away)
}

func (s *runner) surviveOutage(ctx context.Context) error {
	a := &s.arena
	if err := a.during(ctx, s.beginOutage); err != nil {
		return err
	}
	if err := s.countShots(ctx, a.away); err != nil {
		return err
	}
	if err := s.cheatCalls(ctx, a.away, "eve heals again", healID, registry.RateLimited); err != nil {
		return err
	}
	if err := a.during(ctx, func() error { return s.endOutage(ctx) }); err != nil {
		return err
	}
	if err := s.logInTwice(ctx, a.home); err != nil {
		return err
	}
	s.note("loop", fmt.Sprintf("ran %d ticks", a.ticks.Load()), fmt.Sprintf("the slowest took %v", a.slowest.Round(time.Microsecond)))
	return nil
}

// countShots counts the shots of one second.
func (s *runner) countShots(ctx context.Context, cheatsShard shard) error {
	a := &s.arena
	a.fair.takeCounts()
	a.cheat.takeCounts()
	end := a.ticks.Load() + frameRate
	if err := a.until(ctx, func() bool { return a.ticks.Load() == end }); err != nil {
		return err
	}
	const score = "%d accepted, %d refused"
	accepted, refused := a.fair.takeCounts()
	s.expect(a.home.name, "dana fires every third tick", fmt.Sprintf(score, accepted, refused), refused == 0, "0 refused")
	const allowed = 1 + int((time.Second+fireTolerance)/fireInterval)
	accepted, refused = a.cheat.takeCounts()
	s.expect(cheatsShard.name, "eve fires every tick", fmt.Sprintf(score, accepted, refused),
		accepted > 0 && accepted <= allowed, fmt.Sprintf("1 to %d accepted", allowed))
	return nil
}

func (s *runner) cheatCalls(ctx context.Context, on shard, did string, id int32, wanted registry.Reason) error {
	verdict, err := s.arena.submit(ctx, id)
	if err == nil {
		s.expectVerdict(on, did, verdict, wanted)
	}
	return err
}

// logInTwice has the cheat join another shard without leaving the first.
func (s *runner) logInTwice(ctx context.Context, to shard) error {
	a := &s.arena
	old := a.cheat.stay
	a.cheat.join(to)
	if err := a.until(ctx, func() bool { return arrived(a.cheat.stay) && slices.Contains(a.recalled, old) }); err != nil {
		return err
	}
	arrival, err := a.cheat.stay.Arrival()
	if err != nil {
		return err
	}
	got := fmt.Sprintf("%s; her other stay is recalled, hand-over %s", arrival.Outcome, arrival.Handover)
	s.expect(to.name, "eve logs in here too", got, arrival.Outcome == client.Moved, string(client.Moved))
	return s.cheatCalls(ctx, to, "eve heals again", healID, registry.RateLimited)
}

func (s *runner) beginOutage() error {
	if s.redis == nil {
		s.arena.dialer.cut()
		s.note("demo", "cuts the shards' connections", "they reach no node, and so no store; it has no Redis of its own to kill")
		return nil
	}
	s.redis.kill()
	s.note("demo", "kills its redis-server", "the store is down, and its data is lost")
	return nil
}

func (s *runner) endOutage(ctx context.Context) error {
	if s.redis == nil {
		s.arena.dialer.restore()
		return s.awaitRecovery(ctx, "restores the connections", "the shards reach the store again")
	}
	if err := s.redis.start(ctx); err != nil {
		return err
	}
	return s.awaitRecovery(ctx, "starts it again, empty", s.arena.away.name+" has put eve's cooldown back")
}

// awaitRecovery shows its line once both shards reach the store, and the store has the cheat's cooldown.
func (s *runner) awaitRecovery(ctx context.Context, did, got string) error {
	for !s.recovered(ctx) {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("waiting for the shards to recover: %w", ctx.Err())
		}
	}
	s.note("demo", did, got)
	return nil
}

func (s *runner) recovered(ctx context.Context) bool {
	a := &s.arena
	for _, one := range []shard{a.home, a.away} {
		if _, err := one.ShouldSend(ctx, client.Stay{Identity: a.fair.name}, "Arena"); err != nil {
			return false
		}
	}
	var reply api.GetPlayerResponse
	path := routes.Path(&api.GetPlayerRequest{}) + "?player=" + a.cheat.name
	body, err := httpclient.Do(ctx, http.MethodGet, s.addresses()[0], path, nil)
	if err != nil {
		return false
	}
	if err := httpclient.DecodeReply(body, &reply); err != nil || len(reply.GetPlayers()) == 0 {
		return false
	}
	return slices.ContainsFunc(reply.GetPlayers()[0].GetIntervals(), func(open *api.OpenInterval) bool { return open.GetRpcId() == healID })
}

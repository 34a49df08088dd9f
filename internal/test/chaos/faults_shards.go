package chaos

import (
	"context"
	"syscall"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/gameserver"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// givesUpAfter is when a shard without an answer starts to give degraded verdicts.
const givesUpAfter = 3 * time.Second

func (s *scene) pickLocalShard() *arenaShard {
	victim := s.arena[s.random.IntN(localShards)]
	s.Shard = victim.name
	s.describe("%s", victim.name)
	return victim
}

// pickSilence makes the fault outlast the hand-over wait. One in three also outlasts
// the shard's own wait for answers, and one in six the shard timeout.
func (s *scene) pickSilence() {
	outlasted := handoverWait
	switch s.random.IntN(6) {
	case 0:
		outlasted = shardTimeout
		s.ClearsShard = true
	case 1, 2:
		outlasted = givesUpAfter
	}
	s.length = outlasted + s.between(200*time.Millisecond, 700*time.Millisecond)
}

// killShard starts the shard again under its name, as an orchestrator would.
func killShard(ctx context.Context, s *scene) error {
	victim := s.pickLocalShard()
	s.Kills, s.ClearsShard = true, true
	s.length += handoverWait / 2
	victim.kill()
	s.last(ctx)
	return victim.start(ctx)
}

func freezeShard(ctx context.Context, s *scene) error {
	victim := s.pickLocalShard()
	s.Freezes = true
	s.pickSilence()
	victim.process.Signal(syscall.SIGSTOP)
	s.last(ctx)
	victim.process.Signal(syscall.SIGCONT)
	return awaitReach(ctx, victim)
}

// cutOffShard leaves the shard running: players still join it, and call.
func cutOffShard(ctx context.Context, s *scene) error {
	ways := []struct {
		name  string
		fault rig.Fault
	}{
		{"silently", silence},
		{"with resets", rig.Fault{Refuse: true}},
		{"hears nothing", rig.Fault{HoldReplies: true}},
		{"is not heard", rig.Fault{HoldRequests: true}},
	}
	way := ways[s.random.IntN(len(ways))]
	victim := s.pickLocalShard()
	s.Detail += ", " + way.name + ","
	s.pickSilence()
	victim.setLinks(way.fault)
	s.last(ctx)
	victim.setLinks(rig.Fault{})
	return awaitReach(ctx, victim)
}

func awaitReach(ctx context.Context, shard *arenaShard) error {
	return rig.Until(ctx, func() error {
		_, err := ask(ctx, shard.control.Load(), "Reach", gameserver.Request{Stay: client.Stay{Identity: "probe"}})
		return err
	})
}

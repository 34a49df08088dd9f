package chaos

import (
	"context"
	"syscall"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/gameserver"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// degradedAfter is how long a shard waits for the cluster before it gives degraded verdicts.
const degradedAfter = 3 * time.Second

func (f *activeFault) pickLocalShard() *gameServer {
	victim := f.gameServers[f.random.IntN(localShards)]
	f.Shard = victim.name
	f.describe("%s", victim.name)
	return victim
}

// pickSilenceLength makes the fault outlast the hand-over wait. One fault in three also outlasts
// degradedAfter, and one in six the shard timeout.
func (f *activeFault) pickSilenceLength() {
	outlasted := handoverWait
	switch f.random.IntN(6) {
	case 0:
		outlasted = shardTimeout
		f.ClearsShard = true
	case 1, 2:
		outlasted = degradedAfter
	}
	f.length = outlasted + f.randomDuration(200*time.Millisecond, 700*time.Millisecond)
}

// killShard starts the shard again under its name, as an orchestrator would.
func killShard(ctx context.Context, f *activeFault) error {
	victim := f.pickLocalShard()
	f.Kills = true
	f.ClearsShard = true
	f.length += handoverWait / 2
	victim.kill()
	f.sustain(ctx)
	return victim.start(ctx)
}

func freezeShard(ctx context.Context, f *activeFault) error {
	victim := f.pickLocalShard()
	f.Freezes = true
	f.pickSilenceLength()
	victim.process.Signal(syscall.SIGSTOP)
	f.sustain(ctx)
	victim.process.Signal(syscall.SIGCONT)
	return awaitReconnect(ctx, victim)
}

// cutOffShard leaves the shard running: players still join it, and call.
func cutOffShard(ctx context.Context, f *activeFault) error {
	ways := []struct {
		name  string
		fault rig.Fault
	}{
		{"silently", silence},
		{"with resets", rig.Fault{Refuse: true}},
		{"hears nothing", rig.Fault{HoldReplies: true}},
		{"is not heard", rig.Fault{HoldRequests: true}},
	}
	way := ways[f.random.IntN(len(ways))]
	victim := f.pickLocalShard()
	f.Detail += ", " + way.name + ","
	f.pickSilenceLength()
	victim.setLinks(way.fault)
	f.sustain(ctx)
	victim.setLinks(rig.Fault{})
	return awaitReconnect(ctx, victim)
}

func awaitReconnect(ctx context.Context, shard *gameServer) error {
	return rig.Until(ctx, func() error {
		_, err := ask(ctx, shard.control.Load(), "Probe", gameserver.Request{Stay: client.Stay{Identity: "probe"}})
		return err
	})
}

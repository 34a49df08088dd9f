package chaos

import (
	"context"
	"syscall"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/test/chaos/gameserver"
	"github.com/shardwarden/shardwarden/internal/test/chaos/history"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	// degradedAfter is how long a shard waits for the cluster before it gives degraded verdicts.
	degradedAfter = 3 * time.Second
	// takeoverLimit is the time that each step of a takeover gets.
	takeoverLimit = 10 * time.Second
)

func (f *activeFault) pickLocalShard() *gameServer {
	victim := f.gameServers[f.random.IntN(localShards)]
	f.Shard = victim.name
	victim.downIn.Store(f)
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

// overlapRestart starts a shard's next run while the old one still has players and reads
// the inbox, as a rolling update does. The old run is killed once it knows.
func overlapRestart(ctx context.Context, f *activeFault) error {
	victim := f.pickLocalShard()
	f.Kills = true
	f.ClearsShard = true
	old := &gameServer{process: victim.process}
	old.control.Store(victim.control.Swap(nil))
	defer old.kill()
	victim.process = &rig.Process{Path: old.process.Path, Env: old.process.Env, LogPath: old.process.LogPath}
	f.NextRun = f.now()
	if err := victim.start(ctx); err != nil {
		return err
	}
	player := f.workload.newIdlePlayer(f.workload.unique("newcomer"), victim)
	if err := beginAll(ctx, []idlePlayer{player}); err != nil {
		return err
	}
	defer player.end(ctx, true)

	takeover := history.Takeover{Shard: victim.name}
	takeover.OldSuperseded = eventually(ctx, func() bool { return old.superseded(ctx) })
	if _, err := f.workload.sendOverHTTP(ctx, []*api.Message{player.newPing()}); err != nil {
		return err
	}
	takeover.MailArrived = eventually(ctx, func() bool {
		reply, _ := player.ask(ctx, "Check") // a dead shard gets no mail
		return reply.Pings > 0
	})
	f.length /= 2
	f.sustain(ctx)
	takeover.NewSuperseded = victim.superseded(ctx)
	takeover.Span = f.since(f.Start)
	if ctx.Err() == nil {
		record(f.recorder, &f.history.Takeovers, takeover)
	}
	return ctx.Err()
}

func (g *gameServer) superseded(ctx context.Context) bool {
	reply, _ := ask(ctx, g.control.Load(), "Status", gameserver.Request{}) // a dead shard has not heard
	return reply.Superseded
}

// eventually reports whether the condition came true within takeoverLimit.
func eventually(ctx context.Context, condition func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, takeoverLimit)
	defer cancel()
	for !condition() {
		if !sleep(ctx, frame) {
			return false
		}
	}
	return true
}

func freezeShard(ctx context.Context, f *activeFault) error {
	victim := f.pickLocalShard()
	f.Freezes = true
	f.pickSilenceLength()
	victim.process.Signal(syscall.SIGSTOP)
	f.sustain(ctx)
	victim.process.Signal(syscall.SIGCONT)
	return f.awaitReconnect(ctx, victim)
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
	return f.awaitReconnect(ctx, victim)
}

func (f *activeFault) awaitReconnect(ctx context.Context, shard *gameServer) error {
	err := rig.Until(ctx, func() error {
		_, err := ask(ctx, shard.control.Load(), "Probe", gameserver.Request{Stay: client.Stay{Identity: "probe"}})
		return err
	})
	// Another fault may have drawn the silence out. It began with the shard's last sync, which
	// a node holds for up to a quarter of the timeout.
	silent := f.now() - f.Start + shardTimeout/4
	f.ClearsShard = f.ClearsShard || silent > shardTimeout
	return err
}

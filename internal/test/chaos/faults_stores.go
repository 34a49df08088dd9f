package chaos

import (
	"context"

	"syscall"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// replicate makes replica copy master, and waits until it has the master's data.
func replicate(ctx context.Context, replica, master *rig.Redis) error {
	// The command fails while the server is still loading its data.
	if err := replica.AwaitReply(ctx, "OK", "REPLICAOF", "127.0.0.1", master.Ports.Base); err != nil {
		return err
	}
	return replica.AwaitReply(ctx, "master_link_status:up", "INFO", "replication")
}

func pauseRedis(ctx context.Context, f *activeFault) error {
	f.StoreDown = true
	f.master.Signal(syscall.SIGSTOP)
	f.sustain(ctx)
	f.master.Signal(syscall.SIGCONT)
	return nil
}

func restartRedis(ctx context.Context, f *activeFault) error {
	f.StoreDown = true
	f.master.Kill()
	f.sustain(ctx)
	if err := f.master.Up(ctx); err != nil {
		return err
	}
	return replicate(ctx, f.replica, f.master)
}

// failRedisOver promotes a replica that has missed the master's last writes.
func failRedisOver(ctx context.Context, f *activeFault) error {
	f.StoreDown = true
	f.LosesWrites = true
	lost := f.randomDuration(20*time.Millisecond, 300*time.Millisecond)
	f.describe("losing %v of writes", lost)
	if err := replicate(ctx, f.replica, f.master); err != nil {
		return err
	}
	if err := f.replica.AwaitReply(ctx, "OK", "REPLICAOF", "NO", "ONE"); err != nil {
		return err
	}
	sleep(ctx, lost)
	f.master.Kill()
	f.master, f.replica = f.replica, f.master
	f.redis.Retarget(f.master.Address())
	if err := f.replica.Up(ctx); err != nil {
		return err
	}
	return replicate(ctx, f.replica, f.master)
}

// loseRedisReplies does not count as the store being down: nodes retry in time.
func loseRedisReplies(ctx context.Context, f *activeFault) error {
	const rounds, perRound = 20, 3
	f.Slows = true
	lost := rounds * perRound
	for range rounds {
		lost -= f.redis.DropReplies(perRound)
		sleep(ctx, f.length/rounds)
	}
	f.describe("%d replies", lost-f.redis.DropReplies(0))
	return nil
}

func stopNATS(ctx context.Context, f *activeFault) error {
	f.Slows = true // without wake-ups, nodes notice recalls and hand-overs only by polling
	f.nats.Close()
	f.sustain(ctx)
	return f.startNATS()
}

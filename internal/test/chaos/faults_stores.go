package chaos

import (
	"context"
	"syscall"
	"time"
)

// follow makes the replica copy the master. It keeps doing so when the master restarts.
func (e *environment) follow(ctx context.Context) error {
	// The command fails while the server is still loading its data.
	return e.replica().AwaitReply(ctx, "OK", "REPLICAOF", "127.0.0.1", e.master().Ports.Base)
}

func pauseRedis(ctx context.Context, f *activeFault) error {
	f.StoreDown = true
	f.master().Signal(syscall.SIGSTOP)
	f.sustain(ctx)
	f.master().Signal(syscall.SIGCONT)
	return nil
}

func restartRedis(ctx context.Context, f *activeFault) error {
	f.StoreDown = true
	f.master().Kill()
	f.sustain(ctx)
	return f.master().Up(ctx)
}

// failRedisOver promotes a replica that has missed the master's last writes.
func failRedisOver(ctx context.Context, f *activeFault) error {
	lost := f.randomDuration(20*time.Millisecond, 300*time.Millisecond)
	f.describe("losing %v of writes", lost)
	if err := f.replica().AwaitReply(ctx, "master_link_status:up", "INFO", "replication"); err != nil {
		return err
	}
	f.Start = f.now()
	f.StoreDown = true
	f.LosesWrites = true
	if err := f.replica().AwaitReply(ctx, "OK", "REPLICAOF", "NO", "ONE"); err != nil {
		return err
	}
	sleep(ctx, lost)
	f.master().Kill()
	f.masterIndex.Store(1 - f.masterIndex.Load())
	f.redis.Retarget(f.master().Address())
	if err := f.replica().Up(ctx); err != nil {
		return err
	}
	return f.follow(ctx)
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

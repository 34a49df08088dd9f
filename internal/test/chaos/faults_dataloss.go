package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/shardwarden/shardwarden/internal/test/rig"
)

func emptyRedis(ctx context.Context, f *activeFault) error {
	return f.loseData(ctx, func(older string) error { return os.Mkdir(older, 0o700) })
}

func rollRedisBack(ctx context.Context, f *activeFault) error {
	return f.loseData(ctx, func(older string) error {
		f.master.Signal(syscall.SIGSTOP)
		defer f.master.Signal(syscall.SIGCONT)
		// A child of Redis that rewrites the append-only file may rename it meanwhile.
		return rig.Until(ctx, func() error {
			return errors.Join(os.RemoveAll(older), os.CopyFS(older, os.DirFS(f.master.Dir)))
		})
	})
}

// loseData restarts Redis from the folder that save makes, and then checks that the
// shards connect their players again. Each game server has three idle players: one who
// was there at the save, one who moved there afterwards, and one who logged in afterwards.
func (f *activeFault) loseData(ctx context.Context, save func(older string) error) error {
	f.StoreDown = true
	f.LosesWrites = true
	var stayers, movers []idlePlayer
	for _, shard := range f.gameServers {
		stayers = append(stayers, f.workload.newIdlePlayer(f.workload.unique("stayer"), shard))
		movers = append(movers, f.workload.newIdlePlayer(f.workload.unique("mover"), shard))
	}
	if err := beginAll(ctx, append(stayers, movers...)); err != nil {
		return err
	}
	older := filepath.Join(f.config.Dir, "redis-older")
	if err := save(older); err != nil {
		return fmt.Errorf("could not save Redis's data: %w", err)
	}

	var latecomers []idlePlayer
	for i, mover := range movers {
		next := f.gameServers[(i+1)%len(f.gameServers)]
		mover.end(ctx, false)
		latecomers = append(latecomers, f.workload.newIdlePlayer(mover.key.Identity, next))
		latecomers = append(latecomers, f.workload.newIdlePlayer(f.workload.unique("latecomer"), next))
	}
	if err := beginAll(ctx, latecomers); err != nil {
		return err
	}
	f.length /= 2
	f.describe("restarted after %v", f.length)
	sleep(ctx, f.length)

	f.master.Kill()
	if err := errors.Join(os.RemoveAll(f.master.Dir), os.Rename(older, f.master.Dir)); err != nil {
		return err
	}
	if err := f.master.Up(ctx); err != nil {
		return err
	}
	f.workload.rollCall(ctx, append(stayers, latecomers...))
	return replicate(ctx, f.replica, f.master)
}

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

func emptyRedis(ctx context.Context, s *scene) error {
	return s.loseData(ctx, func(older string) error { return os.Mkdir(older, 0o700) })
}

func rollRedisBack(ctx context.Context, s *scene) error {
	return s.loseData(ctx, func(older string) error {
		s.master.Signal(syscall.SIGSTOP)
		defer s.master.Signal(syscall.SIGCONT)
		// A child of Redis that rewrites the append-only file may rename it meanwhile.
		return rig.Until(ctx, func() error {
			return errors.Join(os.RemoveAll(older), os.CopyFS(older, os.DirFS(s.master.Dir)))
		})
	})
}

// loseData restarts Redis from the folder that save makes, and then calls the roll.
// Each shard of the arena has three players on it: one who was there at the save,
// one who moved there afterwards, and one who logged in afterwards.
func (s *scene) loseData(ctx context.Context, save func(older string) error) error {
	s.StoreDown, s.LosesWrites = true, true
	var stayers, movers []bystander
	for _, shard := range s.arena {
		stayers = append(stayers, s.shards.newBystander(s.shards.unique("stayer"), shard))
		movers = append(movers, s.shards.newBystander(s.shards.unique("mover"), shard))
	}
	if err := beginAll(ctx, append(stayers, movers...)); err != nil {
		return err
	}
	older := filepath.Join(s.config.Dir, "redis-older")
	if err := save(older); err != nil {
		return fmt.Errorf("could not save Redis's data: %w", err)
	}

	var latecomers []bystander
	for i, mover := range movers {
		next := s.arena[(i+1)%len(s.arena)]
		mover.end(ctx, false)
		latecomers = append(latecomers, s.shards.newBystander(mover.key.Identity, next))
		latecomers = append(latecomers, s.shards.newBystander(s.shards.unique("latecomer"), next))
	}
	if err := beginAll(ctx, latecomers); err != nil {
		return err
	}
	s.length /= 2
	s.describe("restarted after %v", s.length)
	pause(ctx, s.length)

	s.master.Kill()
	if err := errors.Join(os.RemoveAll(s.master.Dir), os.Rename(older, s.master.Dir)); err != nil {
		return err
	}
	if err := s.master.Up(ctx); err != nil {
		return err
	}
	s.shards.callRoll(ctx, append(stayers, latecomers...))
	return follow(ctx, s.replica, s.master)
}

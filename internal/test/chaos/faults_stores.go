package chaos

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shardwarden/shardwarden/internal/test/rig"
)

func command(ctx context.Context, server *rig.Redis, args ...any) (reply string, err error) {
	client := redis.NewClient(&redis.Options{Addr: server.Address(), Protocol: 2, DisableIdentity: true})
	err = rig.Until(ctx, func() (err error) { // it may still be loading its data
		reply, err = client.Do(ctx, args...).Text()
		return err
	})
	return reply, errors.Join(err, client.Close())
}

// follow makes replica one, and waits until it has the master's data.
func follow(ctx context.Context, replica, master *rig.Redis) error {
	if _, err := command(ctx, replica, "REPLICAOF", "127.0.0.1", strconv.Itoa(master.Ports.Base)); err != nil {
		return err
	}
	return rig.Until(ctx, func() error {
		info, err := command(ctx, replica, "INFO", "replication")
		if err == nil && !strings.Contains(info, "master_link_status:up") {
			err = fmt.Errorf("the replica at %s is not in sync", replica.Address())
		}
		return err
	})
}

func pauseRedis(ctx context.Context, s *scene) error {
	s.StoreDown = true
	s.master.Signal(syscall.SIGSTOP)
	s.last(ctx)
	s.master.Signal(syscall.SIGCONT)
	return nil
}

func restartRedis(ctx context.Context, s *scene) error {
	s.StoreDown = true
	s.master.Kill()
	s.last(ctx)
	if err := s.master.Up(ctx); err != nil {
		return err
	}
	return follow(ctx, s.replica, s.master)
}

// failRedisOver promotes a replica that has missed the master's last writes.
func failRedisOver(ctx context.Context, s *scene) error {
	s.StoreDown, s.LosesWrites = true, true
	lost := s.between(20*time.Millisecond, 300*time.Millisecond)
	s.describe("losing %v of writes", lost)
	if err := follow(ctx, s.replica, s.master); err != nil {
		return err
	}
	if _, err := command(ctx, s.replica, "REPLICAOF", "NO", "ONE"); err != nil {
		return err
	}
	pause(ctx, lost)
	s.master.Kill()
	s.master, s.replica = s.replica, s.master
	s.redis.Retarget(s.master.Address())
	if err := s.replica.Up(ctx); err != nil {
		return err
	}
	return follow(ctx, s.replica, s.master)
}

// loseRedisReplies does not count as the store being down: nodes retry in time.
func loseRedisReplies(ctx context.Context, s *scene) error {
	const rounds, perRound = 20, 3
	s.Slows = true
	lost := rounds * perRound
	for range rounds {
		lost -= s.redis.DropReplies(perRound)
		pause(ctx, s.length/rounds)
	}
	s.describe("%d replies", lost-s.redis.DropReplies(0))
	return nil
}

func stopNATS(ctx context.Context, s *scene) error {
	s.Slows = true // without wake-ups, nodes find recalls and payments only by polling
	s.nats.Close()
	s.last(ctx)
	return s.startNATS()
}

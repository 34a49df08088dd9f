package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

func (s *scene) strike(victim *node) {
	s.Down = append(s.Down, victim.ID)
	victim.Kill()
}

func (s *scene) kill(ctx context.Context, victim *node) error {
	s.describe("%s", victim.ID)
	s.strike(victim)
	s.last(ctx)
	return errors.Join(s.writeWithout(ctx, victim), victim.Start())
}

// terminate expects a clean exit, whatever earlier faults have left behind.
func terminate(ctx context.Context, s *scene) error {
	victim := s.either
	s.describe("%s", s.name(victim))
	s.Down = append(s.Down, victim.ID)
	victim.Signal(syscall.SIGTERM)
	if code, err := victim.Wait(ctx); err != nil || code != 0 {
		return errors.Join(fmt.Errorf("%s did not exit with 0 on SIGTERM", victim.ID), err)
	}
	return errors.Join(s.writeWithout(ctx, victim), victim.Start())
}

func killAll(ctx context.Context, s *scene) (err error) {
	s.AllDown = true
	for _, n := range s.nodes {
		n.Signal(syscall.SIGKILL)
	}
	s.last(ctx)
	for _, i := range s.random.Perm(len(s.nodes)) {
		s.nodes[i].Kill()
		err = errors.Join(err, s.nodes[i].Start())
	}
	return err
}

func (s *scene) freeze(ctx context.Context, victim *node) error {
	s.describe("%s", victim.ID)
	s.Down = append(s.Down, victim.ID)
	s.Slows = true // a shard waits for its node before it tries the next
	victim.Signal(syscall.SIGSTOP)
	defer victim.Signal(syscall.SIGCONT)
	s.last(ctx)
	return s.writeWithout(ctx, victim)
}

// joinAndLeaveInElections kills the leader as a fourth node joins, and the next
// leader as that node is removed.
func joinAndLeaveInElections(ctx context.Context, s *scene) error {
	s.guests++
	guest, err := s.newNode(fmt.Sprint("guest", s.guests))
	if err != nil {
		return err
	}
	defer guest.Kill()
	if err := guest.Start(); err != nil {
		return err
	}
	pause(ctx, s.between(0, 300*time.Millisecond))
	s.describe("%s joins as %s dies", guest.ID, s.leader.ID)
	s.strike(s.leader)
	pause(ctx, s.length/4)
	if err := errors.Join(s.leader.Up(ctx), guest.AwaitReady(ctx)); err != nil {
		return err
	}

	// The guest may lead by now, and is then the one to die.
	next, err := rig.AwaitLeader(ctx, append(s.processes(), guest.Node))
	if err != nil {
		return err
	}
	var removeErr error
	var removing sync.WaitGroup
	removing.Go(func() {
		removeErr = rig.Until(ctx, func() error {
			err := pick(s.nodes).post(ctx, "/v1/cluster/remove", &api.RemoveMemberRequest{Id: guest.ID}, &api.RemoveMemberResponse{})
			if err != nil && api.AsError(err).GetCode() == api.CodeNotFound {
				return nil // an earlier attempt did it
			}
			return err
		})
	})
	pause(ctx, s.between(0, 10*time.Millisecond))
	s.describe("is removed as %s dies", next.ID)
	s.Down = append(s.Down, next.ID)
	if next.Kill(); next != guest.Node {
		pause(ctx, s.length/4)
		err = next.Start()
	}
	removing.Wait()
	return errors.Join(err, removeErr)
}

// killInTransfer slows the network, so that the kill falls inside the hand-over.
func killInTransfer(ctx context.Context, s *scene) error {
	const hop = 10 * time.Millisecond
	s.network.delay(hop)
	defer s.network.heal()
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		_ = s.leader.post(ctx, "/v1/cluster/step-down", &api.StepDownRequest{}, &api.StepDownResponse{}) // it is meant to fail
	})
	pause(ctx, s.between(hop, 10*hop))
	s.describe("%s hands over", s.leader.ID)
	return s.kill(ctx, s.either)
}

// killInSnapshot holds a node in the fsync of its next snapshot, and kills it there.
func killInSnapshot(ctx context.Context, s *scene) error {
	victim := s.either
	victim.Disk.Stall(rig.StallFiles)
	err := rig.Until(ctx, func() error {
		if !victim.Disk.Holding() {
			return errors.New("no snapshot was begun")
		}
		return nil
	})
	s.strike(victim)
	victim.Disk.Stall(rig.StallNone)
	return errors.Join(err, s.kill(ctx, victim))
}

// The node with a bad disk is not down: it must go on answering checks.

func fillDisk(ctx context.Context, s *scene) error {
	s.describe("%s", s.name(s.either))
	if err := s.either.Disk.Fill(&s.either.Process, true); err != nil {
		return err
	}
	s.last(ctx)
	return errors.Join(s.writeWithout(ctx, s.either), s.either.Disk.Fill(&s.either.Process, false))
}

func stallDisk(ctx context.Context, s *scene) error {
	s.describe("%s", s.name(s.either))
	s.either.Disk.Stall(rig.StallAll)
	defer s.either.Disk.Stall(rig.StallNone)
	s.last(ctx)
	return s.writeWithout(ctx, s.either)
}

// writeWithout waits until the other nodes take a registration.
func (s *scene) writeWithout(ctx context.Context, victim *node) error {
	request := &api.ApplyRequest{Modules: api.FromManifest(manifest)}
	if err := rig.Until(ctx, func() error {
		return pick(s.except(victim)).post(ctx, "/v1/registry/apply", request, &api.ApplyResponse{})
	}); err != nil {
		return fmt.Errorf("registrations did not resume without %s: %w", victim.ID, err)
	}
	return nil
}

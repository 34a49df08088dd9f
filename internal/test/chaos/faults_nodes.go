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

func (f *activeFault) kill(victim *node) {
	f.Down = append(f.Down, victim.ID)
	victim.Kill()
}

func (f *activeFault) killAndRestart(ctx context.Context, victim *node) error {
	f.describe("%s", victim.ID)
	f.kill(victim)
	f.sustain(ctx)
	return errors.Join(f.awaitWriteWithout(ctx, victim), victim.Start())
}

// terminate expects a clean exit, whatever earlier faults have left behind.
func terminate(ctx context.Context, f *activeFault) error {
	victim := f.target
	f.describe("%s", f.withRole(victim))
	f.Down = append(f.Down, victim.ID)
	victim.Signal(syscall.SIGTERM)
	if code, err := victim.Wait(ctx); err != nil || code != 0 {
		return errors.Join(fmt.Errorf("%s did not exit with 0 on SIGTERM", victim.ID), err)
	}
	return errors.Join(f.awaitWriteWithout(ctx, victim), victim.Start())
}

func killAll(ctx context.Context, f *activeFault) (err error) {
	f.AllDown = true
	for _, n := range f.nodes {
		n.Signal(syscall.SIGKILL)
	}
	f.sustain(ctx)
	for _, i := range f.random.Perm(len(f.nodes)) {
		f.nodes[i].Kill()
		err = errors.Join(err, f.nodes[i].Start())
	}
	return err
}

func (f *activeFault) freeze(ctx context.Context, victim *node) error {
	f.describe("%s", victim.ID)
	f.Down = append(f.Down, victim.ID)
	f.Slows = true // a shard waits for its node before it tries the next
	victim.Signal(syscall.SIGSTOP)
	defer victim.Signal(syscall.SIGCONT)
	f.sustain(ctx)
	return f.awaitWriteWithout(ctx, victim)
}

// joinAndLeaveInElections kills the leader as a fourth node joins, and the next
// leader as that node is removed.
func joinAndLeaveInElections(ctx context.Context, f *activeFault) error {
	f.guests++
	guest, err := f.newNode(fmt.Sprint("guest", f.guests))
	if err != nil {
		return err
	}
	defer guest.Kill()
	if err := guest.Start(); err != nil {
		return err
	}
	sleep(ctx, f.randomDuration(0, 300*time.Millisecond))
	f.describe("%s joins as %s dies", guest.ID, f.leader.ID)
	f.kill(f.leader)
	sleep(ctx, f.length/4)
	if err := errors.Join(f.leader.Up(ctx), guest.AwaitReady(ctx)); err != nil {
		return err
	}

	// The guest itself may have become the leader, and is then the one that is killed.
	next, err := rig.AwaitLeader(ctx, append(f.processes(), guest.Node))
	if err != nil {
		return err
	}
	var removeErr error
	var removing sync.WaitGroup
	removing.Go(func() {
		removeErr = rig.Until(ctx, func() error {
			err := pick(f.nodes).post(ctx, "/v1/cluster/remove", &api.RemoveMemberRequest{Id: guest.ID}, &api.RemoveMemberResponse{})
			if err != nil && api.AsError(err).GetCode() == api.CodeNotFound {
				return nil // an earlier attempt has removed it
			}
			return err
		})
	})
	sleep(ctx, f.randomDuration(0, 10*time.Millisecond))
	f.describe("is removed as %s dies", next.ID)
	f.Down = append(f.Down, next.ID)
	next.Kill()
	if next != guest.Node {
		sleep(ctx, f.length/4)
		err = next.Start()
	}
	removing.Wait()
	return errors.Join(err, removeErr)
}

// killInTransfer slows the network, so that the kill falls inside the transfer of leadership.
func killInTransfer(ctx context.Context, f *activeFault) error {
	const hop = 10 * time.Millisecond
	f.network.delay(hop)
	defer f.network.heal()
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		_ = f.leader.post(ctx, "/v1/cluster/step-down", &api.StepDownRequest{}, &api.StepDownResponse{}) // it is meant to fail
	})
	sleep(ctx, f.randomDuration(hop, 10*hop))
	f.describe("%s hands over", f.leader.ID)
	return f.killAndRestart(ctx, f.target)
}

// killInSnapshot holds a node in the fsync of its next snapshot, and kills it there.
func killInSnapshot(ctx context.Context, f *activeFault) error {
	victim := f.target
	victim.Disk.Stall(rig.StallFiles)
	err := rig.Until(ctx, func() error {
		if !victim.Disk.Holding() {
			return errors.New("no snapshot was begun")
		}
		return nil
	})
	f.kill(victim)
	victim.Disk.Stall(rig.StallNone)
	return errors.Join(err, f.killAndRestart(ctx, victim))
}

// A node with a failing disk does not count as down: it must go on answering checks.

func fillDisk(ctx context.Context, f *activeFault) error {
	f.describe("%s", f.withRole(f.target))
	if err := f.target.Disk.Fill(&f.target.Process, true); err != nil {
		return err
	}
	f.sustain(ctx)
	return errors.Join(f.awaitWriteWithout(ctx, f.target), f.target.Disk.Fill(&f.target.Process, false))
}

func stallDisk(ctx context.Context, f *activeFault) error {
	f.describe("%s", f.withRole(f.target))
	f.target.Disk.Stall(rig.StallAll)
	defer f.target.Disk.Stall(rig.StallNone)
	f.sustain(ctx)
	return f.awaitWriteWithout(ctx, f.target)
}

// awaitWriteWithout waits until the other nodes accept a registration.
func (f *activeFault) awaitWriteWithout(ctx context.Context, victim *node) error {
	request := &api.ApplyRequest{Modules: api.FromManifest(manifest)}
	err := rig.Until(ctx, func() error {
		return pick(f.except(victim)).post(ctx, "/v1/registry/apply", request, &api.ApplyResponse{})
	})
	if err != nil {
		return fmt.Errorf("registrations did not resume without %s: %w", victim.ID, err)
	}
	return nil
}

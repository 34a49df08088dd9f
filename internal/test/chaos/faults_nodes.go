package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// takeDown notes that the node need not answer until the fault ends.
func (f *activeFault) takeDown(victim *node) {
	f.Down = append(f.Down, victim.ID)
	victim.downIn.Store(f)
}

func (f *activeFault) kill(victim *node) {
	f.takeDown(victim)
	f.Restarts = true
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
	f.takeDown(victim)
	f.Restarts = true
	victim.Signal(syscall.SIGTERM)
	if code, err := victim.Wait(ctx); err != nil || code != 0 {
		return errors.Join(fmt.Errorf("%s did not exit with 0 on SIGTERM", victim.ID), err)
	}
	return errors.Join(f.awaitWriteWithout(ctx, victim), victim.Start())
}

func killAll(ctx context.Context, f *activeFault) (err error) {
	f.AllDown = true
	f.Restarts = true
	for _, n := range f.nodes {
		f.takeDown(n)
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
	f.takeDown(victim)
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
	processes := append(f.processes(), guest.Node)
	leader, err := rig.AwaitLeader(ctx, processes)
	if err != nil {
		return err
	}
	next := append(slices.Clone(f.nodes), guest)[slices.Index(processes, leader)]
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
	f.kill(next)
	if next != guest {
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
		if victim.Disk.Holding() {
			return nil
		}
		return errors.Join(errors.New("no snapshot was begun"), f.workload.write(ctx, pick(f.nodes)))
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
	return errors.Join(f.sustainBadDisk(ctx), f.target.Disk.Fill(&f.target.Process, false))
}

func stallDisk(ctx context.Context, f *activeFault) error {
	f.describe("%s", f.withRole(f.target))
	f.target.Disk.Stall(rig.StallAll)
	defer f.target.Disk.Stall(rig.StallNone)
	return f.sustainBadDisk(ctx)
}

func (f *activeFault) sustainBadDisk(ctx context.Context) error {
	f.BadDisk = f.target.ID
	f.sustain(ctx)
	err := f.awaitWriteWithout(ctx, f.target)
	f.DiskMended = f.now()
	return err
}

// awaitWriteWithout waits until the other nodes accept a registration. They need not
// while another fault may have taken a second voter.
func (f *activeFault) awaitWriteWithout(ctx context.Context, victim *node) error {
	err := rig.Until(ctx, func() error {
		if f.faults.threatenQuorum(f) {
			return nil
		}
		return f.workload.write(ctx, pick(f.except(victim)))
	})
	if err != nil {
		return fmt.Errorf("registrations did not resume without %s: %w", victim.ID, err)
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/shardwarden/shardwarden/internal/test/rig"
)

const (
	// A new write starts this often, whether or not the earlier ones have ended, so
	// that no client's timeout or back-off is part of the figure.
	attemptEvery = 5 * time.Millisecond
	roundLimit   = 30 * time.Second
)

// A consensus is a cluster of three members, of Shardwarden or etcd.
type consensus interface {
	process(member int) *rig.Process
	// leader waits until all members are healthy and agree on a leader.
	leader(ctx context.Context) (member int, err error)
	write(ctx context.Context, member int) error
}

type failoverCommand struct {
	Etcd   string `help:"An etcd to measure too, on its defaults." placeholder:"FILE" type:"existingfile"`
	Rounds int    `default:"20" help:"For each system and signal."`
}

func (c *failoverCommand) Run(ctx context.Context, b *bench) error {
	site, err := b.site(ctx, 3)
	if err != nil {
		return err
	}
	names := []string{"shardwarden"}
	systems := []consensus{&shardwardenCluster{nodes: site.nodes}}
	if c.Etcd != "" {
		etcd, err := b.etcd(c.Etcd)
		if err != nil {
			return err
		}
		names = append(names, "etcd")
		systems = append(systems, etcd)
	}
	fmt.Printf("%-8s %-12s %9s %9s\n", "SIGNAL", "SYSTEM", "MEDIAN", "WORST")
	for _, fault := range []struct {
		name   string
		signal syscall.Signal
	}{{"SIGKILL", syscall.SIGKILL}, {"SIGTERM", syscall.SIGTERM}, {"SIGSTOP", syscall.SIGSTOP}} {
		gaps := make([][]time.Duration, len(systems))
		for range c.Rounds {
			for i, system := range systems {
				gap, err := failOver(ctx, system, fault.signal)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", names[i], fault.name, err)
				}
				gaps[i] = append(gaps[i], gap)
			}
		}
		for i, name := range names {
			fmt.Printf("%-8s %-12s %9v %9v\n", fault.name, name, median(gaps[i]).Round(time.Millisecond), slices.Max(gaps[i]).Round(time.Millisecond))
		}
	}
	return nil
}

// failOver signals the leader and returns the longest time without an
// acknowledged write, from then until one that began after the leader was gone.
func failOver(ctx context.Context, system consensus, signal syscall.Signal) (longest time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	leader, err := system.leader(ctx)
	if err != nil {
		return 0, err
	}
	// Wait a random time, so that the signal falls at different points between heartbeats.
	time.Sleep(300*time.Millisecond + rand.N(200*time.Millisecond)) //nolint:gosec // not a secret
	victim := system.process(leader)
	victim.Signal(signal)
	previous := time.Now()

	var attempts sync.WaitGroup
	acknowledged := make(chan bool) // whether the write began with the leader gone
	ticker := time.NewTicker(attemptEvery)
	defer ticker.Stop()
	count := 0
	for over := false; !over; {
		select {
		case <-ticker.C:
			count++
			survivor := (leader + 1 + count%2) % 3
			gone := signal == syscall.SIGSTOP || !victim.Running()
			attempts.Go(func() {
				if system.write(ctx, survivor) == nil {
					select {
					case acknowledged <- gone:
					case <-ctx.Done():
					}
				}
			})
		case over = <-acknowledged:
			longest = max(longest, time.Since(previous))
			previous = time.Now()
		case <-ctx.Done():
			err = errors.New("writes did not resume")
			over = true
		}
	}
	cancel()
	attempts.Wait()
	victim.Kill()
	return longest, errors.Join(err, victim.Start())
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/internal/cli/load"
)

const reportEvery = 30 * time.Second

type steadyCommand struct {
	Nodes  int           `default:"3"   help:"Each has a shard with its share of the players."`
	Length time.Duration `default:"10m" help:"How long to keep the load up."`
}

func (c *steadyCommand) Run(ctx context.Context, b *bench) error {
	site, err := b.site(ctx, c.Nodes)
	if err != nil {
		return err
	}
	shards, err := site.shards(ctx, c.Nodes)
	if err != nil {
		return err
	}
	first, memory, err := site.termAndMemory(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("  idle  %.0f MB\n", memory)
	last := first
	writer := &shardwardenCluster{nodes: site.nodes}
	for passed := time.Duration(0); passed < c.Length; passed += reportEvery {
		var found load.Result
		var group errgroup.Group
		length := min(reportEvery, c.Length-passed)
		writes := 0
		group.Go(func() error {
			found = system{ours, byPlayer(shards)}.withLoad(load.Plan{Callers: callers * c.Nodes}).run(ctx, length)
			return found.FirstFailure
		})
		group.Go(func() error {
			for started := time.Now(); time.Since(started) < length; writes++ {
				if err := writer.write(ctx, writes%c.Nodes); err != nil {
					return err
				}
				time.Sleep(50 * time.Millisecond)
			}
			return nil
		})
		if err := group.Wait(); err != nil {
			return err
		}
		last, memory, err = site.termAndMemory(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("%6v  %.0f MB  %7.0f checks/s  %d registrations  %.0f elections\n", passed+length, memory, found.PerSecond(), writes, last-first)
	}
	if last != first {
		return errors.New("there was an election without a fault")
	}
	return nil
}

// termAndMemory returns the highest term that any node has seen, and the resident
// megabytes of each.
func (s *site) termAndMemory(ctx context.Context) (highest float64, megabytes []float64, _ error) {
	for node := range s.nodes {
		term, termErr := s.metric(ctx, node, "shardwarden_raft_term")
		resident, residentErr := s.metric(ctx, node, "process_resident_memory_bytes")
		if err := errors.Join(termErr, residentErr); err != nil {
			return 0, nil, err
		}
		highest = max(highest, term)
		megabytes = append(megabytes, resident/1e6)
	}
	return highest, megabytes, nil
}

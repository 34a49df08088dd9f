package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardwarden/shardwarden/internal/httpclient"
	"github.com/shardwarden/shardwarden/internal/rig"
)

const reportEvery = 30 * time.Second

type steadyCommand struct {
	load
	Length time.Duration `default:"10m" help:"How long to keep the load up."`
}

func (c *steadyCommand) Run(ctx context.Context, b *bench) error {
	_, nodes, err := b.cluster(ctx, 3)
	if err != nil {
		return err
	}
	var limiters []limiter
	for _, node := range nodes {
		shard, err := b.shard(ctx, node)
		if err != nil {
			return err
		}
		limiters = append(limiters, limiterOf(shard))
	}
	spread := func(ctx context.Context, player, target string) (bool, error) {
		return limiters[rand.IntN(len(limiters))](ctx, player, target) //nolint:gosec // any node will do
	}
	first, err := term(ctx, nodes)
	last, writer := first, &shardwardenCluster{nodes: nodes}
	for passed := time.Duration(0); passed < c.Length && err == nil; passed += reportEvery {
		var found result
		var group errgroup.Group
		length, writes := min(reportEvery, c.Length-passed), 0
		group.Go(func() (err error) {
			found, err = c.press(ctx, spread, length)
			return err
		})
		group.Go(func() (err error) {
			for started := time.Now(); time.Since(started) < length && err == nil; writes++ {
				err = writer.write(ctx, writes%len(nodes))
				time.Sleep(50 * time.Millisecond)
			}
			return err
		})
		if err = group.Wait(); err == nil {
			last, err = term(ctx, nodes)
			fmt.Printf("%6v  %7.0f checks/s  %d registrations  %d elections\n", passed+length, found.perSecond, writes, last-first)
		}
	}
	if err == nil && last != first {
		err = errors.New("there was an election without a fault")
	}
	return err
}

var termMetric = regexp.MustCompile(`(?m)^shardwarden_raft_term (\d+)$`)

// term returns the highest that any node has seen.
func term(ctx context.Context, nodes []*rig.Node) (highest int, _ error) {
	for _, node := range nodes {
		metrics, err := httpclient.Do(ctx, http.MethodGet, node.Address(), "/metrics", nil)
		match := termMetric.FindSubmatch(metrics)
		if match == nil {
			return 0, errors.Join(fmt.Errorf("%s reports no term", node.ID), err)
		}
		own, _ := strconv.Atoi(string(match[1])) // digits
		highest = max(highest, own)
	}
	return highest, nil
}

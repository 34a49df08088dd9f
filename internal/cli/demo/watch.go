package demo

import (
	"context"

	"github.com/shardwarden/shardwarden/internal/node"
)

// Watch starts three nodes, and plays a game against them until ctx ends. Once it
// is under way, ready gets the nodes' addresses. Like [Run], it leaves nothing behind.
func Watch(ctx context.Context, redisURL string, ready func(addresses []string) error) error {
	return withTempStorage(ctx, redisURL, func(dir string, config node.Config) error {
		s := &runner{show: func(Line) {}}
		defer s.close()
		starting, cancel := context.WithTimeout(ctx, timeLimit)
		defer cancel()
		if err := s.startNodes(starting, dir, config); err != nil {
			return err
		}
		addresses := s.addresses()
		g := newGame()
		defer g.close()
		if err := g.open(starting, addresses); err != nil {
			return err
		}
		if err := ready(addresses); err != nil {
			return err
		}
		g.play(ctx)
		return nil
	})
}

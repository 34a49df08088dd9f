package main

import (
	"context"
	"time"

	"github.com/shardwarden/shardwarden/internal/cli/load"
	"github.com/shardwarden/shardwarden/internal/test/rig"
)

// A difference of a few percent shows only in many short turns.
type tokensCommand struct {
	Rounds int           `default:"81"    help:"Turns for each system; the tables give medians."`
	Length time.Duration `default:"250ms" help:"Of one turn."`
}

func (c *tokensCommand) Run(ctx context.Context, b *bench) error {
	security, err := rig.NewSecurity(b.dir)
	if err != nil {
		return err
	}
	var byTransport [3][]contender
	setups := []struct {
		name     string
		security *rig.Security
	}{{"open", nil}, {"with a shard's token", &security}}
	for _, setup := range setups {
		site, err := b.customSite(ctx, 1, b.nodeFlags, setup.security)
		if err != nil {
			return err
		}
		stream, unary, web, err := site.transports(ctx)
		if err != nil {
			return err
		}
		for i, one := range []system{stream, unary, web} {
			one.name = setup.name
			byTransport[i] = append(byTransport[i], one.withLoad(load.Plan{Callers: callers}))
		}
	}
	for i, title := range []string{"Go client", "Unary gRPC", "HTTP/JSON"} {
		all, err := turns(*c).runInTurns(ctx, title+", 64 callers", byTransport[i]...)
		if err != nil {
			return err
		}
		printRatio("with over without", medianRatio(all[1].rates, all[0].rates))
	}
	return nil
}

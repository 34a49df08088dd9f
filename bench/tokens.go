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
	var doors [3][]contender
	for i, name := range []string{"open", "with a shard's token"} {
		site, err := b.site(ctx, 1, []rig.Security{security}[:i]...)
		if err != nil {
			return err
		}
		stream, unary, web, err := site.doors(ctx)
		if err != nil {
			return err
		}
		for door, way := range []system{stream, unary, web} {
			way.name = name
			doors[door] = append(doors[door], way.under(load.Plan{Callers: callers}))
		}
	}
	for door, title := range []string{"Go client", "Unary gRPC", "HTTP/JSON"} {
		all, err := turns(*c).take(ctx, title+", 64 callers", doors[door]...)
		if err != nil {
			return err
		}
		printRatio("with over without", medianRatio(all[1].rates, all[0].rates))
	}
	return nil
}

// medianRatio compares each turn with its neighbour, which the machine treated alike.
func medianRatio(over, under []float64) float64 {
	ratios := make([]float64, len(over))
	for i := range ratios {
		ratios[i] = over[i] / under[i]
	}
	return median(ratios)
}

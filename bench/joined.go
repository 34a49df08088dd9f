package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/shardwarden/shardwarden/client"
	"github.com/shardwarden/shardwarden/internal/cli/load"
)

type joinedCommand struct {
	Rounds  int           `default:"3" trial:"1" help:"Samples of Redis's work; the figures are medians."`
	Length  time.Duration `default:"10s" trial:"2s" help:"Of one sample."`
	Shards  int           `default:"500" trial:"10" help:"Each is a client with its own connection."`
	Players int           `default:"500000" trial:"10000" help:"In all."`
	Wait    bool          `default:"true" trial:"false" help:"First wait half a minute, until Redis has dropped the connects' receipts." negatable:""`
}

func (c *joinedCommand) Run(ctx context.Context, b *bench) error {
	site, err := b.localSite(ctx)
	if err != nil {
		return err
	}
	emptyStore, err := site.storeBytes(ctx)
	if err != nil {
		return err
	}
	withoutClients := liveBytes()
	shards, err := site.shards(ctx, c.Shards)
	if err != nil {
		return err
	}
	withoutPlayers := liveBytes()
	started := time.Now()
	joined, err := joinAll(ctx, shards, c.Players)
	if err != nil {
		return err
	}
	fmt.Printf("\n%d players joined %d shards in %v, and now nobody moves\n", c.Players, c.Shards, time.Since(started).Round(100*time.Millisecond))
	if c.Wait {
		if err := site.awaitNoReceipts(ctx); err != nil {
			return err
		}
	}
	use, err := site.sampleRedis(ctx, c.Rounds, c.Length)
	if err != nil {
		return err
	}
	fullStore, err := site.storeBytes(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("  Redis: %.1f%% of a core, %.0f commands a second, %d bytes a player\n", 100*use.coreShare, use.commands, (fullStore-emptyStore)/c.Players)

	if err := openThreeEach(ctx, joined); err != nil {
		return err
	}
	full := liveBytes()
	fmt.Printf("  Clients, with three intervals for each player: %d bytes a player, or %d with the clients' own memory\n",
		(full-withoutPlayers)/c.Players, (full-withoutClients)/c.Players)
	runtime.KeepAlive(joined)
	return nil
}

// openThreeEach opens three intervals for each player, which also shows that no stay has ended.
func openThreeEach(ctx context.Context, joined []*client.Player) error {
	check := tryCheckSystem(joined).check
	for player := range joined {
		keys := []load.Key{load.KeyOf(player, 0), load.KeyOf(player, 1), load.KeyOf(player, 2)}
		accepted, err := check(ctx, keys)
		if err != nil {
			return err
		}
		if accepted != len(keys) {
			return fmt.Errorf("a first call of %s was refused", keys[0].Player)
		}
	}
	return nil
}

// liveBytes is this process's heap and stacks, without garbage.
func liveBytes() int {
	runtime.GC()
	runtime.GC() // pools take two collections to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse) //nolint:gosec // far below the limit
}

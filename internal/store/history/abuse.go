package history

import (
	"context"
	"slices"

	"github.com/shardwarden/shardwarden/internal/shared/tally"
)

// Abuse is a player who has just passed the limit.
type Abuse struct {
	Identity string
	// Refusals is the count of the last minute, over all nodes.
	Refusals int64
	// Mostly is the most frequent among the latest.
	Mostly tally.Row
}

func (r *Recorder) raise(ctx context.Context, offences []offence, players []*tally.Player) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for _, player := range players {
		if i := slices.IndexFunc(offences, func(o offence) bool { return o.identity == player.Identity }); i >= 0 {
			r.hooks.Abuse(ctx, Abuse{player.Identity, offences[i].refusals, mostBlamed(player)})
		}
	}
}

func mostBlamed(player *tally.Player) tally.Row {
	most := tally.Row{Shard: player.Rows[0].Shard}
	for _, row := range player.Rows {
		if row.Blames() && row.Count > most.Count {
			most = row
		}
	}
	return most
}

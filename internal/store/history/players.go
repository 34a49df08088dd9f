package history

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
)

// Player is the history of one identity. Each list has the latest first.
type Player struct {
	Aliases  []string
	Moves    []Entry
	Refusals []Refusals
	// AbuseAt is zero if the player has raised no abuse event.
	AbuseAt time.Time
}

// Refusals sums up one player's refusals with the same verdict and shard.
type Refusals struct {
	tally.Verdict
	Shard, Message string
	Count          int64
	First, Last    time.Time
}

// Entry is something that happened. The caller fills in the Activity's time and
// the name of its RPC.
type Entry struct {
	At       time.Time
	Activity *api.Activity
}

// Players returns the history of each identity, and the time.
func (s *Store) Players(ctx context.Context, identities ...string) ([]Player, time.Time, error) {
	var keys []tableKey
	for _, identity := range identities {
		keys = append(keys, tableKey{aliasesOf, identity}, tableKey{movesOf, identity}, tableKey{refusalsOf, identity})
	}
	tables, now, err := s.read(ctx, keys)
	if err != nil {
		return nil, time.Time{}, err
	}
	var players []Player
	for own := range slices.Chunk(tables, 3) {
		player := Player{Aliases: own[0].fields()}
		for _, row := range own[1].rows {
			move := Entry{toTime(row.last), &api.Activity{}}
			if proto.Unmarshal([]byte(row.text), move.Activity) != nil {
				return nil, time.Time{}, errDamaged
			}
			player.Moves = append(player.Moves, move)
		}
		for _, row := range own[2].rows {
			player.Refusals = append(player.Refusals, row.refusals())
		}
		if abuseAt := own[2].window.abuseAt; abuseAt > now-s.config.Retention {
			player.AbuseAt = toTime(abuseAt)
		}
		players = append(players, player)
	}
	return players, toTime(now), nil
}

// read returns tables with only their live rows, the latest first.
func (s *Store) read(ctx context.Context, keys []tableKey) ([]table, time.Duration, error) {
	tables, err := s.backend.tables(ctx, keys)
	if err != nil {
		return nil, 0, err
	}
	now, err := s.backend.now(ctx)
	for i := range tables {
		tables[i].rows = tables[i].liveRows(now, s.config.Retention)
		tables[i].sortLatestFirst()
	}
	return tables, now, err
}

func (t *table) sortLatestFirst() {
	slices.SortStableFunc(t.rows, func(a, b row) int { return cmp.Compare(b.last, a.last) })
}

func (r *row) refusals() Refusals {
	verdict, shard := parseField(r.field)
	return Refusals{verdict, shard, r.text, r.count, toTime(r.first), toTime(r.last)}
}

func (t *table) fields() (fields []string) {
	for _, row := range t.rows {
		fields = append(fields, row.field)
	}
	return fields
}

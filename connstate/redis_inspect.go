package connstate

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/ratestore"
)

func (r *redisBackend) callInspect(ctx context.Context, identity string, args ...any) luarun.Reply {
	bucket, key := r.recordKey("", identity)
	return r.Call(ctx, inspectScript, []string{r.keys.Players[bucket], key}, args...)
}

func (r *redisBackend) inspect(ctx context.Context, identity string) (Player, error) {
	reply := r.callInspect(ctx, identity, "inspect")
	if err := reply.Err(); err != nil {
		return Player{}, err
	}
	player := Player{
		Presence:   presences[reply.Int()],
		Holder:     reply.Text(),
		Connection: reply.Text(),
		Mission:    reply.Text(),
		HeldFor:    reply.Duration(),
		Local:      reply.Bool(),
	}
	marks := reply.List()
	player.Marks = marks.Texts()
	var err error
	player.Intervals, err = ratestore.ReadIntervals(reply.Text())
	return player, err
}

func (r *redisBackend) lift(ctx context.Context, receipt string, request Lift) (Lifted, []Notice, error) {
	named := request.intervals()
	hexID := ""
	if named.RPCID != 0 {
		hexID = fmt.Sprintf("%08x", uint32(named.RPCID)) //nolint:gosec // an id keeps its bits
	}
	reply := r.callInspect(ctx, request.Identity,
		"lift", receipt, request.namesIntervals(), hexID, named.Target, request.AllMarks, request.Module)
	lifted := Lifted{Intervals: reply.Int(), Marks: reply.Int(), Holder: reply.Text()}
	stay := Stay{Identity: request.Identity, Connection: reply.Text()}
	notices, err := readLifts(stay, reply.List())
	return lifted, notices, cmp.Or(reply.Err(), err)
}

// readLifts reads the lifts of a stay, as lua/stays.lua stores them.
func readLifts(stay Stay, lifts luarun.Reply) (notices []Notice, _ error) {
	for lifts.Len() > 0 {
		lift := lifts.List()
		notice := Notice{Identity: stay.Identity, Connection: stay.Connection, Lift: lift.Int64()}
		id, err := strconv.ParseUint(cmp.Or(lift.Text(), "0"), 16, 32)
		if err != nil {
			return nil, err
		}
		notice.RPCID = int32(id) //nolint:gosec // an id keeps its bits
		notice.Target = lift.Text()
		notices = append(notices, notice)
	}
	return notices, nil
}

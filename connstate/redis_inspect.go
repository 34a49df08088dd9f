package connstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/ratestore"
)

func (r *redisBackend) onOperator(ctx context.Context, identity string, args ...any) ([]any, error) {
	base := r.bases[bucketOf("", identity)]
	run := &luarun.Invocation{Script: inspectScript, Keys: []string{base, base + ratestore.Subject("", identity)}, Args: args}
	r.Run(ctx, run)
	return run.Reply.Slice()
}

func (r *redisBackend) inspect(ctx context.Context, identity string) (Player, error) {
	reply, err := r.onOperator(ctx, identity, "inspect")
	if err != nil {
		return Player{}, err
	}
	numbers, names := listAt(reply, 0), listAt(reply, 1)
	intervals, err := ratestore.ReadIntervals(textAt(reply, 3))
	return Player{
		Presence: presences[itemAt[int64](numbers, 0)], HeldFor: durationAt(numbers, 1), Local: flagAt(numbers, 2),
		Holder: textAt(names, 0), Connection: textAt(names, 1), Mission: textAt(names, 2),
		Marks: texts(listAt(reply, 2)), Intervals: intervals,
	}, err
}

//nolint:gosec // an id keeps its bits
func (r *redisBackend) lift(ctx context.Context, receipt string, request Lift) (Lifted, []Notice, error) {
	const holderAt, connectionAt, liftsAt = 2, 3, 4
	named := request.intervals()
	hexID := ""
	if named.RPCID != 0 {
		hexID = fmt.Sprintf("%08x", uint32(named.RPCID))
	}
	reply, err := r.onOperator(ctx, request.Identity, "lift", receipt, request.namesIntervals(), hexID, named.Target, request.AllMarks, request.Module)
	if err != nil {
		return Lifted{}, nil, err
	}
	intervals, intervalsErr := strconv.Atoi(textAt(reply, 0))
	marks, marksErr := strconv.Atoi(textAt(reply, 1))
	holder := Stay{Shard: textAt(reply, holderAt), Identity: request.Identity, Connection: textAt(reply, connectionAt)}
	notices, liftsErr := readLifts(holder, listAt(reply, liftsAt))
	return Lifted{Intervals: intervals, Marks: marks, Holder: holder.Shard}, notices, errors.Join(intervalsErr, marksErr, liftsErr)
}

// readLifts reads the lifts of a stay, as lua/stays.lua keeps them.
func readLifts(stay Stay, lifts []any) (notices []Notice, _ error) {
	for i := range lifts {
		lift := listAt(lifts, i)
		id, err := strconv.ParseUint(cmp.Or(textAt(lift, 1), "0"), 16, 32)
		if err != nil {
			return nil, err
		}
		notices = append(notices, Notice{
			Identity: stay.Identity, Connection: stay.Connection,
			Lift: itemAt[int64](lift, 0), RPCID: int32(id), Target: textAt(lift, 2), //nolint:gosec // an id keeps its bits
		})
	}
	return notices, nil
}

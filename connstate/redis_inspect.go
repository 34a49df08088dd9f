package connstate

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/shardwarden/shardwarden/internal/luarun"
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
	err = errors.Join(intervalsErr, marksErr)
	var notices []Notice
	for i := liftsAt; i < len(reply); i += 3 {
		number, numberErr := strconv.ParseInt(textAt(reply, i), 10, 64)
		id, idErr := strconv.ParseUint("0"+textAt(reply, i+1), 16, 32)
		err = errors.Join(err, numberErr, idErr)
		notices = append(notices, Notice{
			Identity: request.Identity, Connection: textAt(reply, connectionAt), Lift: number, RPCID: int32(id), Target: textAt(reply, i+2),
		})
	}
	return Lifted{Intervals: intervals, Marks: marks, Holder: textAt(reply, holderAt)}, notices, err
}

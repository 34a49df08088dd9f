package connstate

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/shardwarden/shardwarden/ratestore"
)

var errBadInspection = errors.New("the record of the identity cannot be read")

func (r *redisBackend) onOperator(ctx context.Context, identity string, args ...any) ([]string, error) {
	base := r.bases[bucketOf("", identity)]
	return r.Call(ctx, inspectScript, []string{base, base + ratestore.Subject("", identity)}, args...)
}

func (r *redisBackend) inspect(ctx context.Context, identity string) (Player, error) {
	reply, err := r.onOperator(ctx, identity, "inspect")
	if err != nil {
		return Player{}, err
	}
	var current phase
	var heldFor time.Duration
	var marks int
	if _, err := fmt.Sscan(reply[0], &current, &heldFor, &marks); err != nil || int(current) >= len(presences) {
		return Player{}, errBadInspection
	}
	player := Player{
		Presence: presences[current], Holder: reply[1], Connection: reply[2], Mission: reply[3],
		HeldFor: heldFor * time.Microsecond, Marks: append([]string(nil), reply[4:4+marks]...),
	}
	for rest := reply[4+marks:]; len(rest) > 0; rest = rest[3:] {
		key, ok := ratestore.ParseKey(rest[0])
		left, err := time.ParseDuration(rest[1] + "us")
		if !ok || err != nil {
			return Player{}, errBadInspection
		}
		player.Intervals = append(player.Intervals, ratestore.OpenInterval{Key: key, Left: left, SurvivesDisconnect: rest[2] == "1"})
	}
	return player, nil
}

func (r *redisBackend) lift(ctx context.Context, receipt string, request Lift) (Lifted, error) {
	id := fmt.Sprintf("%08x", uint32(request.RPCID)) //nolint:gosec // an id keeps its bits
	reply, err := r.onOperator(ctx, request.Identity, "lift", receipt, request.AllIntervals, id, request.Target, request.AllMarks, request.Module)
	if err != nil {
		return Lifted{}, err
	}
	intervals, intervalsErr := strconv.Atoi(reply[0])
	marks, marksErr := strconv.Atoi(reply[1])
	return Lifted{intervals, marks}, errors.Join(intervalsErr, marksErr)
}

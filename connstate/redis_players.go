package connstate

import (
	"context"
	"errors"
	"strings"

	"github.com/shardwarden/shardwarden/ratestore"
)

// onIdentity runs a step of lua/players.lua, whose name is the first of args. It returns
// the step's outcome, and its whole reply.
func (r *redisBackend) onIdentity(ctx context.Context, stay Stay, args ...any) (outcome string, reply []any, _ error) {
	bucket := bucketOf(stay.Shard, stay.Identity)
	base := r.bases[bucket]
	queue := &r.playerQueues[r.lanes[bucket].Load()]
	reply, err := r.do(ctx, queue, &step{script: playersScript, base: base, key: base + ratestore.Subject(stay.Shard, stay.Identity), args: args})
	outcome = textAt(listAt(reply, 0), 0)
	switch {
	case err != nil:
		return "", nil, err
	case outcome == "":
		return "", nil, errBadReply
	case outcome == "too_many_marks":
		return "", nil, ErrTooManyMarks
	default:
		return outcome, reply, nil
	}
}

func (c Carried) packed() (packed []byte) {
	for _, interval := range c.Intervals {
		packed = ratestore.AppendCarried(packed, interval)
	}
	return packed
}

func (r *redisBackend) connect(ctx context.Context, receipt string, request Connect) (Arrival, outstanding, error) {
	args := []any{
		"connect", receipt, request.Shard, request.Connection, request.Mission, request.FreshClient, request.Resume,
		request.Local, request.Age.Microseconds(), request.Carried.packed(), request.Carried.LastLift,
	}
	for _, module := range request.Claim {
		args = append(args, module)
	}
	outcome, reply, err := r.onIdentity(ctx, request.Stay, args...)
	if err != nil {
		return Arrival{}, outstanding{}, err
	}
	if Outcome(outcome) == Stale {
		return Arrival{Outcome: Stale, Handover: HandoverNone}, outstanding{}, nil
	}
	return readArrival(request.Stay, reply)
}

// readArrival reads the reply of steps.connect in lua/connect.lua.
func readArrival(stay Stay, reply []any) (arrival Arrival, open outstanding, _ error) {
	const connectAt, repeatedAt, handoverAt, waitAt, owingAt, intervalsAt, liftsAt = 0, 1, 2, 3, 4, 5, 6
	connect := listAt(reply, connectAt)
	arrival.Outcome = Outcome(textAt(connect, 0))
	from, rest, _ := strings.Cut(textAt(connect, 1), "\xff")
	arrival.From = from
	arrival.FromConnection, arrival.FromTransferred = strings.CutSuffix(rest, "\xff")
	arrival.Send = texts(connect[min(2, len(connect)):])

	arrival.Repeated = flagAt(reply, repeatedAt)
	arrival.Handover = Handover(textAt(reply, handoverAt))
	arrival.WaitLeft = durationAt(reply, waitAt)
	debts := listAt(reply, owingAt)
	for i := 0; i < len(debts); i += 2 {
		open.owing = append(open.owing, Stay{Shard: textAt(debts, i), Identity: stay.Identity, Connection: textAt(debts, i+1)})
	}
	var intervalsErr, liftsErr error
	arrival.Intervals, intervalsErr = ratestore.ReadIntervals(textAt(reply, intervalsAt))
	open.lifts, liftsErr = readLifts(stay, listAt(reply, liftsAt))
	return arrival, open, errors.Join(intervalsErr, liftsErr)
}

func (r *redisBackend) disconnect(ctx context.Context, receipt string, request Disconnect) (Outcome, error) {
	outcome, _, err := r.onIdentity(ctx, request.Stay,
		"disconnect", receipt, request.Shard, request.Connection, request.Transfer, request.Carried.packed(), request.Carried.LastLift)
	return Outcome(outcome), err
}

func (r *redisBackend) writeOpened(ctx context.Context, stay Stay, opened Carried) error {
	_, _, err := r.onIdentity(ctx, stay, "opened", stay.Shard, stay.Connection, opened.packed(), opened.LastLift)
	return err
}

func (r *redisBackend) takeBack(ctx context.Context, attempt *ratestore.Attempt) error {
	stay := Stay{Shard: attempt.Shard, Identity: attempt.Identity}
	_, _, err := r.onIdentity(ctx, stay, "take_back", ratestore.AppendAttempt(nil, attempt, nil))
	return err
}

func (r *redisBackend) mark(ctx context.Context, receipt string, request Mark) (MarkResult, error) {
	outcome, _, err := r.onIdentity(ctx, request.Stay,
		"mark", receipt, request.Shard, request.Connection, string(request.Action), request.Module, request.ClaimID)
	return MarkResult{Send: outcome == "send", Stale: outcome == string(Stale)}, err
}

package connstate

import (
	"context"
	"errors"
	"strings"

	"github.com/shardwarden/shardwarden/internal/store/luarun"
	"github.com/shardwarden/shardwarden/ratestore"
)

var errBadReply = errors.New("the reply of a script cannot be read")

// stepReply is the reply of a step of lua/players.lua.
type stepReply struct {
	outcome string
	// details follow the outcome in the first list, and rest follows that list.
	details, rest luarun.Reply
}

// onIdentity runs a step of lua/players.lua. args starts with the name of the step.
func (r *redisBackend) onIdentity(ctx context.Context, effect memoryEffect, stay Stay, args ...any) (stepReply, error) {
	bucket, key := r.recordKey(stay.Shard, stay.Identity)
	reply, err := r.do(ctx, effect, &step{shard: stay.Shard, bucket: bucket, key: key, args: args})
	if err != nil {
		return stepReply{}, err
	}
	details := reply.List()
	outcome := details.Text()
	switch outcome {
	case "":
		return stepReply{}, errBadReply
	case "too_many_marks":
		return stepReply{}, ErrTooManyMarks
	default:
		return stepReply{outcome, details, reply}, nil
	}
}

func (c Carried) packed() (packed []byte) {
	for _, interval := range c.Intervals {
		packed = ratestore.AppendCarried(packed, interval)
	}
	return packed
}

func (r *redisBackend) connect(ctx context.Context, receipt string, request Connect) (Arrival, pendingNotices, error) {
	args := []any{
		"connect", receipt, request.Shard, request.Connection, request.Mission, request.FreshClient, request.Resume,
		request.Local, request.Age.Microseconds(), request.Carried.packed(), request.Carried.LastLift,
	}
	for _, module := range request.Claim {
		args = append(args, module)
	}
	reply, err := r.onIdentity(ctx, grows, request.Stay, args...)
	if err != nil {
		return Arrival{}, pendingNotices{}, err
	}
	if Outcome(reply.outcome) == Stale {
		return Arrival{Outcome: Stale, Handover: HandoverNone}, pendingNotices{}, nil
	}
	return readArrival(request.Stay, reply)
}

// readArrival reads the reply of steps.connect in lua/connect.lua.
func readArrival(stay Stay, reply stepReply) (arrival Arrival, pending pendingNotices, _ error) {
	arrival.Outcome = Outcome(reply.outcome)
	from, connection, _ := strings.Cut(reply.details.Text(), "\xff")
	arrival.From = from
	arrival.FromConnection, arrival.FromTransferred = strings.CutSuffix(connection, "\xff")
	arrival.Send = reply.details.Texts()

	arrival.Repeated = reply.rest.Bool()
	arrival.Handover = Handover(reply.rest.Text())
	arrival.WaitLeft = reply.rest.Duration()
	owing := reply.rest.List()
	for owing.Len() > 0 {
		pending.owing = append(pending.owing, Stay{Shard: owing.Text(), Identity: stay.Identity, Connection: owing.Text()})
	}
	var intervalsErr, liftsErr error
	arrival.Intervals, intervalsErr = ratestore.ReadIntervals(reply.rest.Text())
	pending.lifts, liftsErr = readLifts(stay, reply.rest.List())
	return arrival, pending, errors.Join(intervalsErr, liftsErr)
}

func (r *redisBackend) disconnect(ctx context.Context, receipt string, request Disconnect) (Outcome, error) {
	reply, err := r.onIdentity(ctx, frees, request.Stay,
		"disconnect", receipt, request.Shard, request.Connection, request.Transfer, request.Carried.packed(), request.Carried.LastLift)
	return Outcome(reply.outcome), err
}

func (r *redisBackend) writeOpened(ctx context.Context, stay Stay, opened Carried) error {
	_, err := r.onIdentity(ctx, grows, stay, "opened", stay.Shard, stay.Connection, opened.packed(), opened.LastLift)
	return err
}

func (r *redisBackend) takeBack(ctx context.Context, attempt *ratestore.Attempt) error {
	stay := Stay{Shard: attempt.Shard, Identity: attempt.Identity}
	_, err := r.onIdentity(ctx, frees, stay, "take_back", ratestore.AppendAttempt(nil, attempt, nil))
	return err
}

func (r *redisBackend) mark(ctx context.Context, receipt string, request Mark) (MarkResult, error) {
	effect := frees
	if request.Action == Claim || request.Action == MarkSent {
		effect = grows
	}
	reply, err := r.onIdentity(ctx, effect, request.Stay,
		"mark", receipt, request.Shard, request.Connection, string(request.Action), request.Module, request.ClaimID)
	return MarkResult{Send: reply.outcome == "send", Stale: reply.outcome == string(Stale)}, err
}

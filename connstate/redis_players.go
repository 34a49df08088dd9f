package connstate

import (
	"context"
	"strings"

	"github.com/shardwarden/shardwarden/ratestore"
)

func (r *redisBackend) onIdentity(ctx context.Context, operation, receipt string, stay Stay, args ...any) ([]string, error) {
	base := r.bases[bucketOf(stay.Shard, stay.Identity)]
	args = append([]any{operation, receipt, stay.Shard, stay.Connection}, args...)
	reply, err := r.Call(ctx, playersScript, []string{base, base + ratestore.Subject(stay.Shard, stay.Identity)}, args...)
	if err == nil && reply[0] == "too_many_marks" {
		return nil, ErrTooManyMarks
	}
	return reply, err
}

func (r *redisBackend) connect(ctx context.Context, receipt string, request Connect) (Arrival, error) {
	args := []any{request.Mission, request.FreshClient, request.Resume}
	for _, module := range request.Claim {
		args = append(args, module)
	}
	reply, err := r.onIdentity(ctx, "connect", receipt, request.Stay, args...)
	if err != nil {
		return Arrival{}, err
	}
	from, connection, _ := strings.Cut(reply[1], "\xff")
	return Arrival{Outcome: Outcome(reply[0]), From: from, FromConnection: connection, Send: append([]string(nil), reply[2:]...)}, nil
}

func (r *redisBackend) disconnect(ctx context.Context, receipt string, request Disconnect) (Outcome, error) {
	reply, err := r.onIdentity(ctx, "disconnect", receipt, request.Stay, request.Transfer, r.config.TransferWindow.Microseconds())
	if err != nil {
		return "", err
	}
	return Outcome(reply[0]), nil
}

func (r *redisBackend) mark(ctx context.Context, receipt string, request Mark) (MarkResult, error) {
	reply, err := r.onIdentity(ctx, "mark", receipt, request.Stay, string(request.Action), request.Module, request.ClaimID)
	if err != nil {
		return MarkResult{}, err
	}
	return MarkResult{Send: reply[0] == "send", Stale: reply[0] == string(Stale)}, nil
}

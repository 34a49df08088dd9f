package insight

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shardwarden/shardwarden/api"
	"github.com/shardwarden/shardwarden/internal/service"
	"github.com/shardwarden/shardwarden/internal/shared/tally"
	"github.com/shardwarden/shardwarden/internal/store/history"
)

const (
	defaultTop = 10
	maxTop     = 100
	// writeDelay allows for a refusal being counted in the step in which it is written, a moment after it.
	writeDelay = 2 * time.Second
)

// Top says who and what is refused most.
func (s *Service) Top(ctx context.Context, request *api.TopRequest) (*api.TopResponse, error) {
	window, err := parseWindow(request.GetWindowSeconds())
	if err := cmp.Or(s.requireHistory(), err, service.UpTo("limit", request.GetLimit(), maxTop)); err != nil {
		return nil, err
	}
	s.config.Recorder.FlushIfIdle(ctx)
	limit := int(cmp.Or(request.GetLimit(), defaultTop))
	leaders, traffic, err := s.config.History.Top(ctx, window, limit)
	if err != nil {
		return nil, s.historyError(err)
	}
	reply := &api.TopResponse{Rpcs: s.mostRefused(&traffic, limit), Since: service.TimeText(traffic.Since), Now: service.TimeText(traffic.Now), Dropped: traffic.Dropped}
	reply.Players, err = s.offenders(ctx, leaders, traffic.Since)
	if err != nil {
		return nil, s.historyError(err)
	}
	return reply, nil
}

func (s *Service) offenders(ctx context.Context, leaders []history.Leader, since time.Time) (offenders []*api.Offender, _ error) {
	var identities []string
	for _, leader := range leaders {
		identities = append(identities, leader.Identity)
	}
	pasts, _, err := s.config.History.Players(ctx, identities...)
	for i, past := range pasts {
		offender := &api.Offender{Identity: leaders[i].Identity, Aliases: past.Aliases, Refused: leaders[i].Refused}
		for _, row := range past.Refusals {
			inWindow := since.Sub(row.Last) < writeDelay
			if row.Blames() && inWindow && row.Count > offender.GetMostly().GetCount() {
				offender.Mostly = s.refusalCount(&row)
			}
		}
		offenders = append(offenders, offender)
	}
	return offenders, err
}

func (s *Service) mostRefused(traffic *history.Traffic, limit int) (most []*api.ReasonCount) {
	sums := map[tally.Verdict]int64{}
	for _, verdicts := range traffic.Steps {
		for verdict, count := range verdicts {
			sums[verdict] += count
		}
	}
	for verdict, count := range sums {
		if verdict.Reason != "" {
			most = append(most, &api.ReasonCount{RpcId: verdict.RPCID, Rpc: service.RPCName(s.config.Replica, verdict.RPCID), Reason: verdict.Reason, Shadow: verdict.Shadow, Count: count})
		}
	}
	slices.SortFunc(most, func(a, b *api.ReasonCount) int {
		return cmp.Or(cmp.Compare(b.GetCount(), a.GetCount()), cmp.Compare(a.GetRpcId(), b.GetRpcId()), cmp.Compare(a.GetReason(), b.GetReason()))
	})
	return most[:min(len(most), limit)]
}
